// Parses vectors as Python, NumPy, PyTorch and PostgreSQL print them, and as base64.
#include "formats/text/numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/names.h"
#include "base/printing.h"
#include "base/row_block.h"
#include "base/text.h"

namespace hrxdb {
namespace {

void skip_blanks(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
}

// Returns the text inside the brackets, or all of it if there are none. Returns nothing if they do not close.
std::optional<std::string_view> strip_brackets(std::string_view text) {
  if (text.starts_with("array([") || text.starts_with("tensor([")) {
    const std::size_t open = text.find('[');
    text = text.substr(open, text.rfind(']') - open + 1);
  }
  constexpr std::string_view kOpeners = "[{(";
  constexpr std::string_view kClosers = "]})";
  while (!text.empty()) {
    const std::size_t kind = kOpeners.find(text.front());
    if (kind == std::string_view::npos) break;
    if (text.back() != kClosers[kind]) return std::nullopt;
    text = trim(text.substr(1, text.size() - 2));
  }
  return text;
}

// Consumes one number, which may be wrapped as in "np.float32(0.5)". Returns false if there is none.
bool take_value(std::string_view& text, float& value) {
  std::string_view rest = text;
  const bool wrapped = rest.starts_with("np.") && contains(rest, '(');
  if (wrapped) rest.remove_prefix(rest.find('(') + 1);
  const std::size_t length = read_number(rest, value);
  rest.remove_prefix(length);
  if (length == 0 || (wrapped && !skip_prefix(rest, ")"))) return false;
  if (!rest.empty() && !is_blank(rest.front()) && rest.front() != ',') return false;
  text = rest;
  return true;
}

std::string parse_values(std::string_view text, std::vector<float>& values) {
  bool commas = false;
  for (std::size_t position = 0; !text.empty(); ++position) {
    float value = 0;
    if (!take_value(text, value)) {
      if (text.starts_with("...") || text.starts_with("…")) {
        return "was shortened with \"...\" when it was printed, so most of its values are lost; "
               "save the vectors as lists (tolist), .npy or Parquet";
      }
      return not_a_number(text.substr(0, text.find_first_of(", \t\r\n")), position);
    }
    values.push_back(value);
    skip_blanks(text);
    const bool comma = skip_prefix(text, ",");
    skip_blanks(text);
    if (position == 0) commas = comma;
    // "0,5 1,5" is more likely two numbers than four.
    if (comma != commas && !text.empty()) return "separates some values with commas and others with spaces";
  }
  return {};
}

constexpr std::uint8_t kNotBase64 = 0xFF;
constexpr auto kBase64Digits = [] {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::array<std::uint8_t, 256> digits{};
  digits.fill(kNotBase64);
  for (std::size_t i = 0; i < kAlphabet.size(); ++i) digits[kAlphabet[i]] = static_cast<std::uint8_t>(i);
  return digits;
}();

// Any short word is valid base64, so short text is accepted only if it ends in "=".
std::optional<std::string> decode_base64(std::string_view text) {
  constexpr std::size_t kLongWord = 16;
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  if ((text.size() < kLongWord && digits == text) || digits.size() % 4 == 1) return std::nullopt;
  std::string bytes(digits.size() * 6 / 8 + 3, '\0');  // The last group may write past the real end.
  char* out = bytes.data();
  for (std::size_t at = 0; at < digits.size(); at += 4) {
    std::uint32_t group = 0;
    unsigned seen = 0;
    for (std::size_t i = at; i < at + 4; ++i) {
      const unsigned digit = i < digits.size() ? kBase64Digits[static_cast<unsigned char>(digits[i])] : 0;
      seen |= digit;
      group = group << 6 | digit;
    }
    if (seen == kNotBase64) return std::nullopt;
    for (const int shift : {16, 8, 0}) *out++ = static_cast<char>(group >> shift);
  }
  bytes.resize(bytes.size() - 3);
  return bytes;
}

}  // namespace

std::string parse_vector(std::string_view text, std::vector<float>& values) {
  if (is_sparse_text(text)) return kSparseProblem;
  const auto inner = strip_brackets(trim(text));
  if (!inner) return "has an opening bracket but does not end with its closing one";
  const char separator = contains(*inner, '|') ? '|' : ';';
  if (!contains(*inner, separator)) return parse_values(*inner, values);
  std::string respelled{*inner};
  std::ranges::replace(respelled, ',', '.');
  std::ranges::replace(respelled, separator, ',');
  return parse_values(respelled, values);
}

std::string parse_packed_vector(std::string_view bytes, std::optional<DType> dtype,
                                std::vector<float>& values) {
  const DType type = dtype.value_or(DType::kF32);
  if (bytes.size() % value_bytes(type) != 0) {
    return fmt::format("has {} bytes, which is not a whole number of {} values", bytes.size(), name_of(type));
  }
  const auto count = static_cast<std::uint32_t>(bytes.size() / value_bytes(type));
  values.resize(values.size() + count);
  read_row({reinterpret_cast<const std::byte*>(bytes.data()), 1, count, type}, 0,
           values.data() + values.size() - count);
  return {};
}

std::string parse_vector_text(std::string_view text, std::optional<DType> dtype, std::vector<float>& values) {
  const bool is_bracketed = text.starts_with('[');  // The usual case, which cannot be base64.
  const auto bytes = is_bracketed || parse_number(text) ? std::nullopt : decode_base64(text);
  return bytes ? parse_packed_vector(*bytes, dtype, values) : parse_vector(text, values);
}

bool is_printed_vector(std::string_view text) {
  std::vector<float> values;
  return text.starts_with('[') && parse_vector(text, values).empty() && !values.empty();
}

bool is_sparse_text(std::string_view text) {
  const std::size_t end = text.find_first_not_of("0123456789", 1);
  if (end == std::string_view::npos) return false;
  if (text.starts_with("{}/")) return true;
  return end > 1 &&
         (text[0] == '{' ? text[end] == ':' : text[0] == '(' && text.substr(end).starts_with(",["));
}

std::string not_a_number(std::string_view found, std::size_t position) {
  return fmt::format("has {} where value {} should be", found.empty() ? "nothing" : excerpt(found),
                     position + 1);
}

}  // namespace hrxdb
