// A file with one value for each row: lines of text, or an .npy of numbers, booleans or strings.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "formats/binary/npy.h"
#include "formats/datum.h"
#include "formats/input.h"
#include "formats/line_reader.h"

namespace hrxdb {

class ColumnFile {
 public:
  explicit ColumnFile(std::unique_ptr<Input> input);

  // Absent past the end. Valid until the next call.
  Datum next();

  // Reads the rest, and throws unless there was one value for each of the `rows` of `owner`. Blank lines at
  // the end may be spare.
  void expect_count(std::uint64_t rows, const std::string& owner);

 private:
  void read_npy_header();
  Datum next_line();
  Datum next_item();

  std::string name_;
  std::uint64_t count_ = 0;  // Of the values read.
  std::optional<LineReader> lines_;
  // Otherwise an .npy file.
  std::unique_ptr<Input> items_;
  NpyHeader header_;
  std::optional<NpyStringType> strings_;
  ValueType numbers_;
  std::string text_;
};

// A file of ids or row numbers, as text with one a line. It may be an .npy, which is then read whole.
std::unique_ptr<Input> open_list(const std::string& path);

}  // namespace hrxdb
