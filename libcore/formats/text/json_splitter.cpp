// Finds where JSON records start and end by tracking only strings, brackets and line endings.
#include "formats/text/json_splitter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "io/line_reader.h"

namespace hrxdb {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

bool is_opener(char c) { return c == '{' || c == '['; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }

}  // namespace

JsonSplitter::JsonSplitter(std::unique_ptr<Input> input, JsonSource source)
    : input_{std::move(input)}, source_{source} {
  input_->decode_text();
}

std::optional<JsonRecord> JsonSplitter::next(Wait wait) {
  while (true) {
    if (scan_.bytes > 0 || find_start()) {
      auto end = find_end();
      if (!end && input_->ended()) end = input_->buffered().size();
      if (end) {
        const JsonRecord record = take_record(*end);
        if (outer_ == OuterArray::kNone && starts_as_comment(record.text)) continue;
        if (outer_ != OuterArray::kNone) outer_ = OuterArray::kComma;
        return record;
      }
    } else if (input_->ended()) {
      if (outer_ != OuterArray::kNone) fail("the input ends before its outer array is closed with ]");
      return std::nullopt;
    }
    if (input_->buffered().size() > kMaxJsonRecordBytes) {
      fail(fmt::format("the record that starts here is longer than {} MiB", kMaxJsonRecordBytes >> 20));
    }
    if (!input_->fill(wait) && !input_->ended()) return std::nullopt;
  }
}

JsonRecord JsonSplitter::take_record(std::size_t bytes) {
  const JsonRecord record{input_->buffered().substr(0, bytes), line_};
  if (scan_.spans_lines) {
    advance(bytes);
  } else {
    input_->consume(bytes);
    after_return_ = false;
  }
  scan_ = {};
  return record;
}

bool JsonSplitter::is_last(std::string_view& record) {
  held_.assign(record).append(Input::kPaddingBytes, ' ');
  record = {held_.data(), record.size()};
  while (trim(input_->buffered()).empty() && input_->fill()) {
  }
  return trim(input_->buffered()).empty();
}

// Consumes blanks and the punctuation of an outer array. Returns whether a record now starts the buffer.
bool JsonSplitter::find_start() {
  while (true) {
    advance(std::min(input_->buffered().find_first_not_of(kBlanks), input_->buffered().size()));
    const std::string_view text = input_->buffered();
    if (text.empty()) return false;

    if (outer_ != OuterArray::kNone) {
      if (outer_ == OuterArray::kElement && text.front() != ']' && text.front() != ',') return true;
      if (text.front() != ']' && (text.front() != ',' || outer_ == OuterArray::kElement)) {
        fail("the outer array has " + excerpt(text) + " where one comma or ] should be");
      }
      outer_ = text.front() == ']' ? OuterArray::kNone : OuterArray::kElement;
    } else {
      const auto opens = opens_outer_array(text);
      if (opens != true) return opens.has_value();
      outer_ = OuterArray::kElement;
    }
    advance(1);
  }
}

// Whether a [ opens an array of records rather than a vector. That depends on the first element, so this
// returns nothing until it has arrived.
std::optional<bool> JsonSplitter::opens_outer_array(std::string_view text) const {
  if (source_ == JsonSource::kQueryLines || text.front() != '[') return false;
  constexpr std::size_t kLookBytes = 4096;
  const std::string_view inner = trim(text.substr(1, kLookBytes));
  const bool may_be_empty = at_first_record_ && inner == "]";  // A file that is just [] has no rows.
  if (source_ == JsonSource::kDocumentFile && inner.starts_with('[')) {
    // This is a list of documents only if a third bracket follows.
    if (const std::string_view rest = trim(inner.substr(1)); !rest.empty()) return is_opener(rest.front());
    return text.size() > kLookBytes || input_->ended() ? std::optional{false} : std::nullopt;
  }
  if (!inner.empty() && !may_be_empty) return is_opener(inner.front());
  if (text.size() > kLookBytes) return false;
  return input_->ended() ? std::optional{may_be_empty} : std::nullopt;
}

// Continues the search where the last call stopped. Returns nothing if it needs more input.
std::optional<std::size_t> JsonSplitter::find_end() {
  at_first_record_ = false;
  const std::string_view text = input_->buffered();
  for (std::size_t& at = scan_.bytes;; ++at) {
    at += std::strcspn(text.data() + at, marks(text));  // The zeros after the buffer stop it.
    if (at == text.size()) return std::nullopt;

    if (text[at] == '"') {
      scan_.in_string = !scan_.in_string;
    } else if (text[at] == '\\') {
      if (at + 1 == text.size()) return std::nullopt;
      if (!is_line_end(text[at + 1])) ++at;
    } else if (is_line_end(text[at])) {
      const auto ends = ends_at_line_end(text, at);
      if (!ends) return std::nullopt;
      if (*ends) return at;
      scan_.in_string = false;  // No string spans lines.
      scan_.spans_lines = true;
    } else if (const auto end = pass_punctuation(text[at], at)) {
      return end;
    }
  }
}

// The characters that matter at this point of the record.
const char* JsonSplitter::marks(std::string_view record) const {
  if (scan_.in_string) return "\"\\\r\n";
  if (is_opener(record.front())) return "\"{}[]\r\n";
  return outer_ != OuterArray::kNone ? "\",]\r\n" : "\r\n";
}

// Updates the depth for a bracket. Returns the record's end, if this character shows where that is.
std::optional<std::size_t> JsonSplitter::pass_punctuation(char mark, std::size_t at) {
  const bool is_element = outer_ != OuterArray::kNone;
  if (is_opener(mark)) {
    if (scan_.depth == 0 && at > 0) return at;  // Responses often come with no newline between.
    ++scan_.depth;
  } else if (mark != '\0' && scan_.depth > 0) {
    --scan_.depth;
    if (scan_.depth == 0 && is_element) return at + 1;
  } else if (mark != '\0' && is_element) {
    return at;  // The comma or bracket after a scalar.
  }
  return std::nullopt;
}

// Whether the line ending at `at` ends the record. Returns nothing if that depends on a line yet to arrive.
std::optional<bool> JsonSplitter::ends_at_line_end(std::string_view text, std::size_t at) {
  if (scan_.depth == 0) return true;
  if (outer_ != OuterArray::kNone) return false;
  const bool goes_on = scan_.spans_lines || (!scan_.in_string && is_opener(trim(text.substr(0, at)).back()));
  if (!goes_on && source_ == JsonSource::kQueryLines) return true;
  const std::size_t next = at + (text.substr(at).starts_with("\r\n") ? 2 : 1);
  if (next == text.size()) return std::nullopt;
  return goes_on ? text[next] == '{' : text[next] != ' ' && text[next] != '\t';
}

// Consumes bytes, and counts the lines in them.
void JsonSplitter::advance(std::size_t bytes) {
  for (const char c : input_->buffered().substr(0, bytes)) {
    if (c == '\r' || (c == '\n' && !after_return_)) ++line_;
    after_return_ = c == '\r';
  }
  input_->consume(bytes);
}

void JsonSplitter::fail(const std::string& problem) const {
  throw data_error(fmt::format("{}:{}: {}", input_->name(), line_, problem));
}

}  // namespace hrxdb
