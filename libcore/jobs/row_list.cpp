#include "jobs/row_list.h"

#include <fmt/format.h>

#include <utility>

#include "base/errors.h"
#include "base/text.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kMaxQuotedBytes = 40;

}  // namespace

RowListReader::RowListReader(const std::string& path, Corpus corpus, std::optional<std::uint64_t> row_offset)
    : lines_{path}, corpus_{std::move(corpus)}, row_offset_{row_offset} {}

std::optional<std::uint64_t> RowListReader::next(Wait wait) {
  while (const auto line = lines_.next(wait)) {
    if (trim(*line).empty()) continue;
    // An earlier shard's row wraps around, and is then past the end too.
    const std::uint64_t row = parse(trim(*line)) - row_offset_.value_or(0);
    if (row < corpus_.rows()) return row;
  }
  return std::nullopt;
}

std::uint64_t RowListReader::parse(std::string_view text) const {
  const auto row = parse_count(text);
  if (!row) {
    throw data_error(fmt::format("{}: found \"{}\", but a row number is expected", lines_.place(),
                                 text.substr(0, kMaxQuotedBytes)),
                     "give one number a line; rows count from 0");
  }
  if (*row >= corpus_.rows() && !row_offset_) {
    throw data_error(
        fmt::format("{}: found row {}, but the corpus has {} rows", lines_.place(), *row, corpus_.rows()),
        "rows count from 0");
  }
  return *row;
}

}  // namespace hrxdb::jobs
