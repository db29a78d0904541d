// The rules that tell JSON, word2vec, GloVe, plain numbers and tables apart by their first two lines.
#include "formats/text/sniff.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/decimal.h"
#include "base/errors.h"
#include "base/text.h"
#include "formats/fields/field_names.h"

namespace hrxdb {
namespace {

constexpr std::size_t kHeadBytes = 128 << 10;  // A line of several thousand values.

// Returns the start of the buffered input, converted to UTF-8.
std::string decoded_head(const Input& input) {
  std::string head;
  try {
    Input copy = Input::from_bytes(input.name(), input.buffered().substr(0, kHeadBytes));
    copy.decode_text();
    while (copy.fill()) head = copy.buffered();
    return std::string{copy.buffered()};
  } catch (const Error&) {
    return head;  // The copy ends within a character.
  }
}

bool is_text(std::string_view head) {
  // At least 16 bytes are checked, because a binary header may start with the number 10, which is
  // a line feed.
  constexpr std::size_t kMinBytes = 16;
  const std::string_view line = head.substr(0, std::max(head.find('\n'), kMinBytes));
  return std::ranges::none_of(line, is_control);
}

// Consumes and returns the first line that is neither blank nor a comment.
std::string_view take_line(std::string_view& text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    if (!line.starts_with('#')) return trim(line);
  }
}

// A bracket is not enough: a table's row may start with a vector, and a GloVe word may be "[CLS]".
bool starts_json(std::string_view line) {
  const std::string_view inner = trim(line.substr(1));
  if (line.front() == '{') return inner.empty() || inner.front() == '"' || inner.front() == '}';
  if (line.front() != '[') return false;
  const std::size_t close = inner.find_first_of("[]{");
  if (close != std::string_view::npos && inner[close] != ']') return true;
  const std::string_view values = trim(inner.substr(0, close));
  if (contains(values, ' ') && !contains(values, ',')) return false;
  const std::string_view rest = close == std::string_view::npos ? "" : trim(inner.substr(close + 1));
  return rest.empty() || rest.front() == '[';
}

// The number of words before the run of numbers that ends a line, and the length of that run.
struct WordCounts {
  std::size_t labels = 0;
  std::size_t numbers = 0;
};

WordCounts count_words(std::string_view line) {
  constexpr std::size_t kEnough = 16;  // Stop early, because the line may be cut off within a later number.
  WordCounts words;
  while (!line.empty() && words.numbers < kEnough) {
    if (parse_number(take_word(line))) {
      ++words.numbers;
    } else {
      words.labels += std::exchange(words.numbers, 0) + 1;
    }
  }
  return words;
}

// Whether the line is a word and its values, and not a table's row that contains a space. "1,000 0.2" is one,
// but "id,0.1 0.2" and "1,2,3,doc 7" are not.
bool is_glove_row(std::string_view line) {
  const WordCounts words = count_words(line);
  const std::string_view word = take_word(line);
  const std::size_t mark = word.find_last_of(",;:|");
  const std::string_view tail = mark == std::string_view::npos ? "" : word.substr(mark + 1);
  const std::size_t marks = std::ranges::count(word, ',') + std::ranges::count(word, ';');
  const bool holds_cells =
      contains(word, '\t') || marks > words.numbers + 1 || (contains(tail, '.') && parse_number(tail));
  return words.labels <= 1 && words.numbers > 0 && !holds_cells;
}

// Returns nothing if more input is needed. `is_all` says that no more will be read.
std::optional<TextKind> classify(std::string_view head, bool is_all, const std::string& suffix) {
  std::string_view rest = head;
  std::string_view first = take_line(rest);
  // If all lines look like comments, they are rows whose ids start with #.
  if (first.empty() && is_all && trim(head).starts_with('#')) {
    first = trim(head).substr(0, trim(head).find_first_of("\r\n"));
  }
  const auto shape = parse_shape(first);
  if (!is_text(shape ? first : head)) return TextKind::kBinary;
  if (rest.empty() && !is_all) return std::nullopt;
  if (first.empty()) return TextKind::kBlank;
  if (starts_json(first)) return TextKind::kJson;
  if (!shape && count_words(first).labels == 0) return TextKind::kNumbers;

  const std::string_view second = take_line(rest);
  if (shape && (is_all || !rest.empty())) {
    const WordCounts words = count_words(second);
    const bool are_values = second.empty() ? shape->rows > 0 : words.labels == 0 && words.numbers == 2;
    return are_values ? TextKind::kNumbers : TextKind::kWord2vec;
  }
  if (!is_all) return std::nullopt;
  // If the second line is JSON, the first is probably broken JSON. It should be reported, not taken
  // for a header.
  const bool may_be_header = has_word(".csv .tsv", suffix) || mentions_vector(first);
  if (!second.empty() && starts_json(second) && (second.front() == '{' || !may_be_header)) {
    return TextKind::kJson;
  }
  if (is_glove_row(first) && (second.empty() || is_glove_row(second))) return TextKind::kGlove;
  const bool has_cells = std::ranges::any_of(head, is_digit) && contains_any(head, ",;:|\t [");
  return has_cells ? TextKind::kTable : TextKind::kOther;
}

}  // namespace

std::optional<StatedShape> parse_shape(std::string_view line) {
  line = trim(line);
  const auto rows = parse_count(take_word(line));
  const auto dims = parse_count(line);
  return rows && dims ? std::optional{StatedShape{*rows, *dims}} : std::nullopt;
}

bool starts_as_text(Input& input) {
  input.peek(1);
  return is_text(decoded_head(input));
}

bool is_unmarked_utf16(std::string_view head) {
  head = head.substr(0, 16);
  const std::size_t high = head.starts_with('\0') ? 0 : 1;
  for (std::size_t i = 0; i < head.size(); ++i) {
    if (i % 2 == high ? head[i] != '\0' : !is_plain_ascii(head[i])) return false;
  }
  return head.size() >= 4;
}

Error unmarked_utf16_error(const std::string& name) {
  return data_error(name + ": the text has zero bytes, as UTF-16 does, but no byte-order mark",
                    "convert it to UTF-8 with iconv");
}

TextKind sniff_text(Input& input) {
  while (true) {
    const bool is_all = input.ended() || input.buffered().size() >= kHeadBytes;
    if (const auto kind = classify(decoded_head(input), is_all, input.suffix())) return *kind;
    input.fill();
  }
}

}  // namespace hrxdb
