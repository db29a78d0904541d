#include "formats/column_file.h"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"

namespace hrxdb {

ColumnFile::ColumnFile(std::unique_ptr<Input> input, Shape shape) : name_{input->name()} {
  if (input->starts_with(kNpyMagic)) {
    items_ = std::move(input);
    read_npy_header(shape);
  } else {
    lines_.emplace(std::move(input));
  }
}

void ColumnFile::read_npy_header(Shape shape) {
  header_ = NpyHeader::read(*items_);
  strings_ = NpyStringType::parse(header_.descr);
  const auto numbers = header_.value_type();
  if (!strings_ && !numbers) {
    throw data_error(fmt::format("{}: the array holds {}, but numbers, booleans or strings are expected",
                                 name_, header_.is_pickle() ? "pickles" : header_.descr),
                     "convert it with astype(str)");
  }
  numbers_ = numbers.value_or(ValueType{});
  item_count_ =
      std::accumulate(header_.shape.begin(), header_.shape.end(), std::uint64_t{1}, saturating_multiply);
  if (!header_.shape.empty() && item_count_ == header_.shape.front()) return;
  if (shape == Shape::kColumn) throw data_error(name_ + ": the array does not have one value for each row");
  if (header_.fortran_order)
    throw data_error(name_ + ": the array is in Fortran order", "save numpy.ascontiguousarray of it");
}

Datum ColumnFile::next() { return lines_ ? next_line() : next_item(); }

Datum ColumnFile::next_line() {
  const auto line = lines_->next();
  if (!line) return {};
  ++count_;
  return {Datum::Kind::kText, *line};
}

Datum ColumnFile::next_item() {
  if (count_ == item_count_) {
    items_->skip(UINT64_MAX);  // Reaches any checksum.
    return {};
  }
  const std::size_t bytes = strings_ ? strings_->item_bytes() : numbers_.bytes;
  const std::string_view item = items_->peek(bytes);
  if (item.size() < bytes) {
    throw data_error(fmt::format("{}: found {} values, but expected {}", name_, count_, item_count_));
  }
  items_->consume(bytes);
  ++count_;
  if (header_.descr.ends_with("b1")) return {Datum::Kind::kBoolean, item.front() != 0 ? "true" : "false"};
  text_ = strings_ ? strings_->decode(item) : numbers_.print(std::as_bytes(std::span{item}).data());
  return {strings_ ? Datum::Kind::kString : Datum::Kind::kNumber, text_};
}

void ColumnFile::expect_count(std::uint64_t rows, const std::string& owner) {
  std::uint64_t found = count_;
  for (Datum datum = next(); datum.kind != Datum::Kind::kAbsent; datum = next()) {
    if (!lines_ || !trim(datum.text).empty()) found = count_;
  }
  if (found == rows) return;
  throw data_error(fmt::format("{}: found {} values, but {} has {} rows", name_, found, owner, rows),
                   lines_ && found == rows + 1 ? "a column's file has no header line" : "");
}

}  // namespace hrxdb
