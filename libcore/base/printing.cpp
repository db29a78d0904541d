// Formats numbers with std::to_chars, and escapes strings for JSON and TSV.
#include "base/printing.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace hrxdb {
namespace {

constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

// Returns the length of the multi-byte UTF-8 character that starts `text`, or 0 if there is no valid one.
std::size_t utf8_length(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  if (byte(0) < 0xC2 || byte(0) > 0xF4) return 0;
  const std::size_t length = 2 + std::size_t{byte(0) >= 0xE0} + std::size_t{byte(0) >= 0xF0};
  if (text.size() < length) return 0;
  char32_t code = byte(0) & (0x7FU >> length);
  for (std::size_t at = 1; at < length; ++at) {
    if ((byte(at) & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte(at) & 0x3F);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

// Appends the escape for `c` if it has one that JSON and TSV share, and returns whether it did.
bool append_escape(std::string& out, char c) {
  switch (c) {
    case '\t': out += "\\t"; return true;
    case '\n': out += "\\n"; return true;
    case '\r': out += "\\r"; return true;
    case '\\': out += "\\\\"; return true;
    default: return false;
  }
}

// Prints the shortest digits and then zeros. Fixed notation would print 1e15 exactly, as 999999986991104.
void append_large(std::string& out, float value) {
  std::array<char, 16> text{};
  char* const end = std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific).ptr;
  char* const mark = std::find(text.begin(), end, 'e');
  std::size_t exponent = 0;
  std::from_chars(mark + 2, end, exponent);
  const std::size_t size = out.size() + (value < 0 ? 2 : 1) + exponent;
  out.append(text.begin(), std::remove(text.begin(), mark, '.'));
  out.resize(size, '0');
}

template <typename Number>
void append_shortest(std::string& out, Number value) {
  std::array<char, 32> text{};
  out.append(text.data(), std::to_chars(text.begin(), text.end(), value).ptr - text.data());
}

void append_double(std::string& out, double value) {
  if (!std::isfinite(value)) {
    append_decimal(out, static_cast<float>(value));
    return;
  }
  const std::size_t start = out.size();
  append_shortest(out, value);
  if (out.find_first_of(".e", start) == std::string::npos) out += ".0";
}

}  // namespace

std::string with_commas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

void append_integer(std::string& out, std::uint64_t value) { append_shortest(out, value); }

void append_decimal(std::string& out, float value) {
  if (std::abs(value) < 0x1p24F) {
    std::array<char, 64> text{};
    const char* end = std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed).ptr;
    out.append(text.data(), end - text.data());
  } else if (std::isfinite(value)) {
    append_large(out, value);
  } else if (std::isnan(value)) {
    out += "null";
  } else {
    out += value < 0 ? "-1e999" : "1e999";
  }
}

void append_json_string(std::string& out, std::string_view text) {
  const auto plain = [](unsigned char c) { return c >= 0x20 && c < 0x80 && c != '"' && c != '\\'; };
  out += '"';
  while (true) {
    const std::size_t run = std::ranges::find_if_not(text, plain) - text.begin();
    out += text.substr(0, run);
    text.remove_prefix(run);
    if (text.empty()) break;

    const auto byte = static_cast<unsigned char>(text.front());
    const std::size_t length = utf8_length(text);
    if (length > 0) {
      out += text.substr(0, length);
    } else if (byte >= 0x80) {
      out += kReplacementCharacter;
    } else if (byte == '"') {
      out += "\\\"";
    } else if (!append_escape(out, text.front())) {
      constexpr std::string_view kHex = "0123456789abcdef";
      out += {'\\', 'u', '0', '0', kHex[byte >> 4], kHex[byte & 15]};
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  out += '"';
}

std::optional<std::string> mended_utf8(std::string_view text) {
  std::string mended;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = (text[at] & 0x80) == 0 ? 1 : utf8_length(text.substr(at));
    if (length == 0) (mended += text.substr(copied, at - copied)) += kReplacementCharacter;
    at += std::max<std::size_t>(length, 1);
    if (length == 0) copied = at;
  }
  if (copied == 0) return std::nullopt;
  return mended += text.substr(copied);
}

void append_tsv_cell(std::string& out, std::string_view text) {
  for (const char c : text) {
    if (!append_escape(out, c)) out += c;
  }
}

void append_value(std::string& out, const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) out += *flag ? "true" : "false";
  if (const auto* integer = std::get_if<std::int64_t>(&value)) append_shortest(out, *integer);
  if (const auto* number = std::get_if<double>(&value)) append_double(out, *number);
  if (const auto* text = std::get_if<std::string_view>(&value)) out += *text;
}

void append_json_value(std::string& out, const Value& value, ColumnType type) {
  if (const auto* text = std::get_if<std::string_view>(&value);
      text != nullptr && type != ColumnType::kJson) {
    append_json_string(out, *text);
  } else if (value == Value{}) {
    out += "null";
  } else {
    append_value(out, value);
  }
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kMaxBytes = 40;
  std::string out;
  append_json_string(out, text.substr(0, kMaxBytes));
  if (text.size() > kMaxBytes) out += "...";
  return out;
}

}  // namespace hrxdb
