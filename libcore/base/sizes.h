// Reads numbers with a suffix, as users give them for options: 512M, 1.5GiB.
#pragma once

#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hrxdb {

// Reads a number from the front of `text` and leaves the rest there.
template <typename Number, typename... Format>
std::optional<Number> take_number(std::string_view& text, Format... format) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, format...);
  if (error != std::errc{}) return std::nullopt;
  text = {end, text.end()};
  return number;
}

// Reads K, M, G or T from the front of `text` as 1 to 4. Anything else stays there, and is 0.
inline int take_power(std::string_view& text) {
  if (text.empty()) return 0;
  const auto letter = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  const std::size_t place = std::string_view{"KMGT"}.find(letter);
  if (place == std::string_view::npos) return 0;
  text.remove_prefix(1);
  return static_cast<int>(place) + 1;
}

// Returns the number of bytes. The suffixes are powers of 1024.
inline std::optional<std::uint64_t> parse_size(std::string_view text) {
  const auto number = take_number<double>(text, std::chars_format::fixed);
  if (!number) return std::nullopt;
  const int power = take_power(text);
  const double bytes = std::ldexp(*number, 10 * power);
  const bool unit_known = text.empty() || text == "B" || text == "b" || (power > 0 && text == "iB");
  if (unit_known && bytes >= 1 && bytes < 0x1p63) return static_cast<std::uint64_t>(bytes);
  return std::nullopt;
}

}  // namespace hrxdb
