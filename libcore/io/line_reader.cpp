// Finds the line endings in an Input's buffer, reading more only when it holds no whole line.
#include "io/line_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"

namespace hrxdb {
namespace {

// Returns the position of the first CR or LF, or text.size(). It searches in short steps, or else a file with
// no CR would be searched to the end of the buffer for every line.
std::size_t find_line_end(std::string_view text, std::size_t from) {
  constexpr std::size_t kStepBytes = 1024;
  for (; from < text.size(); from += kStepBytes) {
    const std::string_view step = text.substr(from, kStepBytes);
    const std::size_t feed = step.find('\n');
    const std::size_t end = std::min(feed, step.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return from + end;
  }
  return text.size();
}

}  // namespace

LineReader::LineReader(std::unique_ptr<Input> input, std::size_t max_line_bytes)
    : input_{std::move(input)}, max_line_bytes_{max_line_bytes} {
  input_->decode_text();
}

std::optional<std::string_view> LineReader::next(Wait wait) {
  while (true) {
    if (after_return_ && !input_->buffered().empty()) {
      if (input_->buffered().front() == '\n') input_->consume(1);
      after_return_ = false;
    }
    const std::string_view text = input_->buffered();
    const std::size_t end = searched_bytes_ = find_line_end(text, searched_bytes_);
    if (end > max_line_bytes_) {
      throw data_error(
          fmt::format("{}:{}: the line is longer than {} MiB", name(), line_ + 1, max_line_bytes_ >> 20));
    }
    if (end < text.size() || (input_->ended() && !text.empty())) {
      after_return_ = end < text.size() && text[end] == '\r';
      input_->consume(std::min(end + 1, text.size()));
      searched_bytes_ = 0;
      ++line_;
      return text.substr(0, end);
    }
    if (input_->ended() || (!input_->fill(wait) && !input_->ended())) return std::nullopt;
  }
}

bool starts_as_comment(std::string_view text) {
  constexpr std::string_view kErrors = "#N/A #DIV/0! #VALUE! #NUM! #REF! #NAME? #NULL! #NV #WERT! #ZAHL!";
  return text.starts_with('#') && !has_word(kErrors, text.substr(0, text.find_first_of(",;| \t\r\n")));
}

}  // namespace hrxdb
