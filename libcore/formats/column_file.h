// Reads a file with one value per row: lines of text, or an .npy array of numbers, booleans or strings.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "formats/datum.h"
#include "io/input.h"
#include "io/line_reader.h"

namespace hrxdb {

class ColumnFile {
 public:
  explicit ColumnFile(std::unique_ptr<Input> input);

  // The next value, valid until the next call. Its kind is kAbsent at the end.
  Datum next();

  // Reads the rest, and throws unless there were `rows` values, ignoring extra blank lines at the end.
  // `owner` names the corpus in the message.
  void expect_count(std::uint64_t rows, const std::string& owner);

 private:
  std::string name_;
  std::uint64_t count_ = 0;          // The values read so far.
  std::optional<LineReader> lines_;  // Set for text.
  NextItem items_;                   // Set for an .npy file.
};

}  // namespace hrxdb
