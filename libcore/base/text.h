// Small operations on text. No locale changes them: letters and digits are those of ASCII.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hrxdb {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' && !is_blank(c); }
constexpr bool is_plain_ascii(char c) { return (c >= ' ' && c <= '~') || is_blank(c); }
constexpr char lower_case(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

inline std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) c = lower_case(c);
  return lower;
}

constexpr bool equal_but_for_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](char x, char y) { return lower_case(x) == lower_case(y); });
}

// Without spaces, tabs and line endings at either end.
constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// What lies between the separators, empty parts too. So there is always at least one.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0; begin <= text.size(); begin += parts.back().size() + 1) {
    parts.push_back(text.substr(begin, text.find(separator, begin) - begin));
  }
  return parts;
}

// Takes the first of the space-separated `words` off them, with the spaces that follow it.
constexpr std::string_view take_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(words.find_first_not_of(' ', word.size()), words.size()));
  return word;
}

// Whether `word` is one of the space-separated `words`, in any letter case.
constexpr bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    if (equal_but_for_case(take_word(words), word)) return true;
  }
  return false;
}

// All of `text` as decimal digits, or nothing.
inline std::optional<std::uint64_t> parse_count(std::string_view text) {
  std::uint64_t count = 0;
  const auto [last, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc{} || last != text.end()) return std::nullopt;
  return count;
}

// For messages: "1 row", "2 rows".
inline std::string counted(std::uint64_t count, const char* noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

// Writes a code point as one to four bytes, and returns how many. One that is not valid becomes U+FFFD.
inline std::size_t put_utf8(char32_t code, char* out) {
  if ((code >= 0xD800 && code < 0xE000) || code > 0x10FFFF) code = 0xFFFD;
  constexpr std::array<char32_t, 3> kFirstCodes{0x80, 0x800, 0x10000};
  constexpr std::array<char32_t, 4> kLeads{0x00, 0xC0, 0xE0, 0xF0};
  const std::size_t tail = std::ranges::upper_bound(kFirstCodes, code) - kFirstCodes.begin();
  for (std::size_t i = tail; i > 0; --i, code >>= 6) out[i] = static_cast<char>(0x80 | (code & 0x3F));
  out[0] = static_cast<char>(kLeads[tail] | code);
  return tail + 1;
}

}  // namespace hrxdb
