// The slow path of decimal.h, for long, extreme or hard-to-round numbers.
#include "base/decimal.h"

#include <charconv>
#include <limits>

namespace hrxdb {
namespace {

// Returns infinity or zero, with the number's sign. from_chars reports both cases as out of range.
float beyond_range(std::string_view number) {
  const std::size_t mark = std::min(number.find_first_of("eE"), number.size());
  const std::size_t point = std::min(number.find('.'), mark);
  double power = static_cast<double>(point) - static_cast<double>(number.find_first_of("123456789"));
  double exponent = 0;
  for (const char c : number.substr(mark)) exponent = is_digit(c) ? exponent * 10 + (c - '0') : 0;
  power += number.find('-', mark) == std::string_view::npos ? exponent : -exponent;
  const float magnitude = power > 0 ? std::numeric_limits<float>::infinity() : 0;
  return number.front() == '-' ? -magnitude : magnitude;
}

}  // namespace

std::size_t decimal::read_slowly(std::string_view text, float& value) {
  const char* const first = text.data() + (text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  const auto [last, error] = std::from_chars(first, text.data() + text.size(), value);
  if (error == std::errc::invalid_argument) return 0;
  if (error == std::errc::result_out_of_range) value = beyond_range({first, last});
  return last - text.data();
}

}  // namespace hrxdb
