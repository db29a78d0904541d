#include "formats/column_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "formats/printing.h"

namespace hrxdb {

ColumnFile::ColumnFile(std::unique_ptr<Input> input) : name_{input->name()} {
  if (input->starts_with(kNpyMagic)) {
    items_ = std::move(input);
    read_npy_header();
  } else {
    lines_.emplace(std::move(input));
  }
}

void ColumnFile::read_npy_header() {
  header_ = NpyHeader::read(*items_);
  strings_ = NpyStringType::parse(header_.descr);
  const auto numbers = header_.value_type();
  if (!strings_ && !numbers) {
    throw data_error(fmt::format("{}: the array holds {}, but numbers, booleans or strings are expected",
                                 name_, header_.is_pickle() ? "pickles" : header_.descr),
                     "convert it with astype(str)");
  }
  numbers_ = numbers.value_or(ValueType{});
  const auto is_one = [](std::uint64_t length) { return length == 1; };
  if (header_.shape.empty() || !std::all_of(header_.shape.begin() + 1, header_.shape.end(), is_one)) {
    throw data_error(name_ + ": the array does not have one value for each row");
  }
}

Datum ColumnFile::next() { return lines_ ? next_line() : next_item(); }

Datum ColumnFile::next_line() {
  const auto line = lines_->next();
  if (!line) return {};
  ++count_;
  return {Datum::Kind::kText, *line};
}

Datum ColumnFile::next_item() {
  if (count_ == header_.shape.front()) return {};
  const std::size_t bytes = strings_ ? strings_->item_bytes() : numbers_.bytes;
  const std::string_view item = items_->peek(bytes);
  if (item.size() < bytes) {
    throw data_error(
        fmt::format("{}: found {} values, but expected {}", name_, count_, header_.shape.front()));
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
  if (items_) items_->skip(UINT64_MAX);  // Reaches any checksum.
  if (found == rows) return;
  throw data_error(fmt::format("{}: found {} values, but {} has {} rows", name_, found, owner, rows),
                   lines_ && found == rows + 1 ? "a column's file has no header line" : "");
}

std::unique_ptr<Input> open_list(const std::string& path) {
  auto input = std::make_unique<Input>(path);
  if (!input->starts_with(kNpyMagic)) return input;
  const std::string name = input->name();
  ColumnFile items{std::move(input)};
  std::string lines;
  for (Datum item = items.next(); item.kind != Datum::Kind::kAbsent; item = items.next()) {
    if (item.kind == Datum::Kind::kBoolean) {
      throw data_error(name + ": the array holds booleans, but ids or row numbers are expected",
                       "save numpy.flatnonzero(mask)");
    }
    if (item.text.find_first_of("\r\n") != std::string_view::npos)
      throw data_error(
          fmt::format("{}: {} has a line break, but must be one line", name, excerpt(item.text)));
    (lines += item.text) += '\n';
  }
  return std::make_unique<Input>(Input::from_bytes(name, lines));
}

}  // namespace hrxdb
