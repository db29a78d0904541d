// A file with one value for each row: lines of text, or an .npy of numbers, booleans or strings.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "formats/binary/npy.h"
#include "formats/datum.h"
#include "io/input.h"
#include "io/line_reader.h"

namespace hrxdb {

class ColumnFile {
 public:
  enum class Shape : std::uint8_t { kColumn, kAny };

  // An array of any shape gives its items row by row.
  explicit ColumnFile(std::unique_ptr<Input> input, Shape shape = Shape::kColumn);

  // Absent past the end. Valid until the next call.
  Datum next();

  // Reads the rest, and throws unless there was one value for each of the `rows` of `owner`. Blank lines at
  // the end may be spare.
  void expect_count(std::uint64_t rows, const std::string& owner);

 private:
  void read_npy_header(Shape shape);
  Datum next_line();
  Datum next_item();

  std::string name_;
  std::uint64_t count_ = 0;  // Of the values read.
  std::optional<LineReader> lines_;
  // Otherwise an .npy file.
  std::unique_ptr<Input> items_;
  NpyHeader header_;
  std::uint64_t item_count_ = 0;
  std::optional<NpyStringType> strings_;
  ValueType numbers_;
  std::string text_;
};

}  // namespace hrxdb
