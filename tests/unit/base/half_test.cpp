// Tests the FP16 conversions on every finite value and on every rounding boundary.
#include "base/half.h"

#include <doctest/doctest.h>

#include <cmath>

using hrxdb::float_to_half;
using hrxdb::half_to_float;

TEST_CASE("every finite FP16 value has its defined value and survives a round trip") {
  for (std::uint16_t bits = 0; bits < 0x7C00; ++bits) {
    const int exponent = bits >> 10;
    const int fraction = bits & 0x3FF;
    const double value =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    REQUIRE(half_to_float(bits) == value);
    REQUIRE(float_to_half(-half_to_float(bits)) == (bits | 0x8000));
  }
}

TEST_CASE("rounding to FP16 goes to the nearest value, and from a tie to the even one") {
  for (std::uint16_t low = 0; low < 0x7BFF; ++low) {
    const float middle = (half_to_float(low) + half_to_float(low + 1)) / 2;
    REQUIRE(float_to_half(std::nextafter(middle, 0.0F)) == low);
    REQUIRE(float_to_half(middle) == low + low % 2);
    REQUIRE(float_to_half(std::nextafter(middle, INFINITY)) == low + 1);
  }
  CHECK(float_to_half(65519.996F) == 0x7BFF);
  CHECK(std::isinf(half_to_float(float_to_half(65520.0F))));
  CHECK(std::isnan(half_to_float(float_to_half(NAN))));
}
