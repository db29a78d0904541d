#include "jobs/row_list.h"

#include <fmt/format.h>

#include "base/errors.h"

namespace hrxdb::jobs {

RowListReader::RowListReader(const std::string& path, const Corpus& corpus, std::uint64_t row_offset)
    : lines_{path, ListOf::kRows}, rows_{corpus.rows()}, row_offset_{row_offset} {}

std::optional<std::uint64_t> RowListReader::next(Wait wait) {
  const auto row = lines_.next_row(wait);
  return row ? std::optional{*row - row_offset_} : std::nullopt;
}

void RowListReader::expect_own(std::uint64_t row) const {
  if (row < rows_) return;
  throw data_error(
      fmt::format("{}: found row {}, but the corpus has {} rows", lines_.place(), row + row_offset_, rows_),
      fmt::format("rows count from {}", row_offset_));
}

}  // namespace hrxdb::jobs
