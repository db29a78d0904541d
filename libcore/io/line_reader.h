// Lines of text as people save them: with or without a byte-order mark, in the encoding that it names or
// UTF-8, ending in LF, CRLF or CR, the last perhaps in nothing. Every reader of text, ids and row lists
// stands on this.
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

// Whether the text starts with #, but not with a spreadsheet's mark for a missing value, such as #N/A.
bool starts_as_comment(std::string_view text);

// Also the limit for a CSV record and for one JSON record.
inline constexpr std::size_t kMaxLineBytes = std::size_t{64} << 20;

class LineReader {
 public:
  // "-" is stdin.
  explicit LineReader(const std::string& path) : LineReader{std::make_unique<Input>(path)} {}
  explicit LineReader(std::unique_ptr<Input> input, std::size_t max_line_bytes = kMaxLineBytes);

  // The next line without its ending, valid until the next call; blank lines too. Returns nothing at
  // the end and, with Wait::kNo, if no whole line has arrived.
  std::optional<std::string_view> next(Wait wait = Wait::kYes);
  // Whether every line has been returned.
  [[nodiscard]] bool ended() const { return input_->ended() && input_->buffered().empty(); }

  [[nodiscard]] const std::string& name() const { return input_->name(); }
  // The number of the line last returned, counting from 1.
  [[nodiscard]] std::uint64_t line() const { return line_; }
  // For messages: "rows.txt:17".
  [[nodiscard]] std::string place() const { return name() + ":" + std::to_string(line_); }

 private:
  std::unique_ptr<Input> input_;
  std::size_t max_line_bytes_;
  std::uint64_t line_ = 0;
  std::size_t searched_bytes_ = 0;  // The start of the buffer that is known to hold no line ending.
  bool after_return_ = false;       // The last line ended in CR, so an LF may follow.
};

}  // namespace hrxdb
