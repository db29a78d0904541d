// Small helpers for parsing text. They know only ASCII letters and digits, and ignore the locale.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hrxdb {

inline constexpr std::string_view kDecimalDigits = "0123456789";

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

constexpr bool contains(std::string_view text, auto part) { return text.find(part) != text.npos; }
constexpr bool contains_any(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != text.npos;
}

// Removes `prefix` from the start of `text` if it is there, and returns whether it was.
constexpr bool skip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Removes spaces, tabs and line endings from both ends.
constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// Empty parts are kept, so "a,,b" gives three parts and "" gives one.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0; begin <= text.size(); begin += parts.back().size() + 1) {
    parts.push_back(text.substr(begin, text.find(separator, begin) - begin));
  }
  return parts;
}

// Removes the first word and the spaces after it from `words`, and returns that word.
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

// Returns nothing unless the whole text is an unsigned decimal integer.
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

}  // namespace hrxdb
