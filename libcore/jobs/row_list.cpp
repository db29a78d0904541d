#include "jobs/row_list.h"

#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "formats/column_file.h"
#include "formats/printing.h"

namespace hrxdb::jobs {

RowListReader::RowListReader(const std::string& path, const Corpus& corpus, std::uint64_t row_offset)
    : lines_{open_list(path)}, rows_{corpus.rows()}, row_offset_{row_offset} {}

std::optional<std::uint64_t> RowListReader::next(Wait wait) {
  while (const auto line = lines_.next(wait)) {
    const std::string_view text = trim(*line);
    if (text.empty()) continue;
    if (const auto row = parse_count(text)) return *row - row_offset_;
    throw data_error(
        fmt::format("{}: found {}, but a row number is expected", lines_.place(), excerpt(text)),
        "give one number a line, counting from 0; ids take --by id, --only-ids or --exclude-ids");
  }
  return std::nullopt;
}

void RowListReader::expect_own(std::uint64_t row) const {
  if (row < rows_) return;
  throw data_error(
      fmt::format("{}: found row {}, but the corpus has {} rows", lines_.place(), row + row_offset_, rows_),
      fmt::format("rows count from {}", row_offset_));
}

}  // namespace hrxdb::jobs
