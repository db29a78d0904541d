// Splits text into lines. It accepts LF, CRLF and CR endings, a last line with no ending, and any encoding
// that Input::decode_text() does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"
#include "io/input.h"

namespace hrxdb {

// Whether the text starts with #, unless that begins a spreadsheet's error value such as #N/A.
bool starts_as_comment(std::string_view text);

// This also limits a CSV record and a row of PostgreSQL's binary COPY.
inline constexpr std::size_t kMaxLineBytes = std::size_t{64} << 20;

class LineReader {
 public:
  // "-" is stdin.
  explicit LineReader(const std::string& path) : LineReader{std::make_unique<Input>(path)} {}
  explicit LineReader(std::unique_ptr<Input> input, std::size_t max_line_bytes = kMaxLineBytes);

  // Returns the next line without its ending, even if it is blank. It is valid until the next call. Returns
  // nothing at the end or, with Wait::kNo, if no whole line has arrived.
  std::optional<std::string_view> next(Wait wait = Wait::kYes);

  [[nodiscard]] const std::string& name() const { return input_->name(); }
  // The number of the line last returned, counting from 1.
  [[nodiscard]] std::uint64_t line() const { return line_; }
  // For messages: "rows.txt:17".
  [[nodiscard]] std::string place() const { return name() + ":" + std::to_string(line_); }

 private:
  std::unique_ptr<Input> input_;
  std::size_t max_line_bytes_;
  std::uint64_t line_ = 0;
  std::size_t searched_bytes_ = 0;  // This many buffered bytes are known to hold no line ending.
  bool after_return_ = false;       // The last line ended in CR, so an LF may follow.
};

}  // namespace hrxdb
