// Reads a column's values from text or from an .npy file, and checks their count.
#include "formats/column_file.h"

#include <fmt/core.h>

#include <utility>

#include "base/errors.h"
#include "formats/binary/npy.h"

namespace hrxdb {

ColumnFile::ColumnFile(std::unique_ptr<Input> input) : name_{input->name()} {
  if (input->starts_with(kNpyMagic)) {
    items_ = read_npy_items(std::move(input), /*must_be_column=*/true);
  } else {
    lines_.emplace(std::move(input));
  }
}

Datum ColumnFile::next() {
  Datum datum = items_ ? items_() : Datum{};
  if (const auto line = lines_ ? lines_->next() : std::nullopt) datum = {DatumKind::kText, *line};
  if (datum.kind != DatumKind::kAbsent) ++count_;
  return datum;
}

void ColumnFile::expect_count(std::uint64_t rows, const std::string& owner) {
  std::uint64_t found = count_;
  for (Datum datum = next(); datum.kind != DatumKind::kAbsent; datum = next()) {
    if (!lines_ || !trim(datum.text).empty()) found = count_;
  }
  if (found == rows) return;
  throw data_error(fmt::format("{}: found {} values, but {} has {} rows", name_, found, owner, rows),
                   lines_ && found == rows + 1 ? "a column's file has no header line" : "");
}

}  // namespace hrxdb
