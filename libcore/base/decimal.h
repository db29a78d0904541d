// Converts decimal text to the nearest FP32 value. Most of the time in reading text goes here, so it is
// inline and has few branches. With std::from_chars in its place (GCC 12), JSON Lines take 1.3 times as long
// to read, and CSV 1.2 times.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.h"
#include "base/text.h"

namespace hrxdb {
namespace decimal {

inline constexpr int kMaxExponent = 60;

// 10^-60 to 10^60. Each is rounded at most 60 times, so its relative error is below 2^-47.
inline constexpr auto kPowersOfTen = [] {
  std::array<double, 2 * kMaxExponent + 1> powers{};
  powers[kMaxExponent] = 1;
  for (int i = 1; i <= kMaxExponent; ++i) {
    powers[kMaxExponent + i] = powers[kMaxExponent + i - 1] * 10;
    powers[kMaxExponent - i] = powers[kMaxExponent - i + 1] / 10;
  }
  return powers;
}();

constexpr double power_of_ten(int exponent) { return kPowersOfTen[kMaxExponent + exponent]; }

// The eight bytes from `at`, with zeros for any past the end.
inline std::uint64_t word_at(std::string_view text, std::size_t at) {
  if (text.size() >= 8) {
    const std::size_t from = std::min(at, text.size() - 8);
    const std::size_t half_shift = 4 * (at - from);  // In two steps, as it may come to 64.
    return load<std::uint64_t>(&text[from]) >> half_shift >> half_shift;
  }
  std::uint64_t word = 0;
  for (std::size_t i = text.size(); i > at; --i) word = word << 8 | static_cast<unsigned char>(text[i - 1]);
  return word;
}

// Consumes up to eight digits at `at`, and returns their value padded with zeros: "25" gives 25000000.
inline double take_digits(std::string_view text, std::size_t& at) {
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  std::uint64_t word = word_at(text, at) ^ '0' * kEachByte;
  const std::uint64_t others = ((word + (0x80 - 10) * kEachByte) | word) & 0x80 * kEachByte;
  at += std::countr_zero(others) / 8;
  word &= ((others & -others) >> 7) - 1;
  word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
  word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
  return static_cast<std::int32_t>(word * 10000 + (word >> 32));
}

// Consumes an exponent such as "e-05". Returns nothing if it has no digits or exceeds kMaxExponent.
inline std::optional<int> take_exponent(std::string_view text, std::size_t& at) {
  ++at;
  const bool negative = at < text.size() && text[at] == '-';
  if (negative || text.substr(at).starts_with('+')) ++at;
  const std::size_t first = at;
  int exponent = 0;
  for (; at < text.size() && is_digit(text[at]); ++at) {
    exponent = exponent * 10 + (text[at] - '0');
    if (exponent > kMaxExponent) return std::nullopt;
  }
  return at == first ? std::nullopt : std::optional{negative ? -exponent : exponent};
}

// The fallback for all that the fast path cannot decide. It uses std::from_chars.
std::size_t read_slowly(std::string_view text, float& value);

}  // namespace decimal

// Reads the number that starts `text`, and returns its length: 0 if there is none. A number too large
// for FP32 becomes infinity; "nan" and "inf" are numbers too.
//
// An estimate in FP64 puts the true value between two bounds. Rounding keeps order, so if both round
// to the same FP32 then so does the value. Of random numbers, about one in a million is left in doubt.
inline std::size_t read_number(std::string_view text, float& value) {
  constexpr std::size_t kMaxWholeDigits = 15;
  // Covers the error of the power of ten and the eight or so roundings below.
  constexpr double kSlack = 0x1p-45;
  if (text.empty()) return 0;
  // A branch on the sign would be mispredicted every other time.
  const auto first = static_cast<std::uint32_t>(text.front() == '-');
  std::size_t at = first;
  std::uint64_t whole = 0;
  for (; at < text.size() && is_digit(text[at]); ++at) whole = whole * 10 + (text[at] - '0');
  if (at == first || at - first > kMaxWholeDigits) return decimal::read_slowly(text, value);

  auto low = static_cast<double>(static_cast<std::int64_t>(whole));
  double dropped = 0;
  if (at < text.size() && text[at] == '.') {
    const std::size_t point = ++at;
    // If the digits have already ended, take_digits() returns 0.
    low += decimal::take_digits(text, at) * 1e-8;
    low += decimal::take_digits(text, at) * 1e-16;
    if (at - point == 16) {
      low += decimal::take_digits(text, at) * 1e-24;
      for (; at < text.size() && is_digit(text[at]); ++at) dropped = 1e-24;
    }
  }
  double scale = 1;
  if (at < text.size() && lower_case(text[at]) == 'e') {
    const auto exponent = decimal::take_exponent(text, at);
    if (!exponent) return decimal::read_slowly(text, value);
    scale = decimal::power_of_ten(*exponent);
  }
  const auto magnitude = static_cast<float>(low * scale * (1 - kSlack));
  if (magnitude != static_cast<float>((low + dropped) * scale * (1 + kSlack))) {
    return decimal::read_slowly(text, value);
  }
  value = std::bit_cast<float>(std::bit_cast<std::uint32_t>(magnitude) | first << 31);
  return at;
}

// Returns nothing unless the whole text is one number.
inline std::optional<float> parse_number(std::string_view text) {
  float value = 0;
  if (text.empty() || read_number(text, value) != text.size()) return std::nullopt;
  return value;
}

}  // namespace hrxdb
