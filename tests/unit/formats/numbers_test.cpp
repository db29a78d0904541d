// Tests the parsing and printing of numbers, vectors and JSON strings.
#include "formats/text/numbers.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <random>

#include "base/printing.h"

using namespace hrxdb;  // NOLINT(google-build-using-namespace): the test's subject.

namespace {

// The C library is the reference.
void check_rounding(const std::string& text) {
  const auto value = parse_number(text);
  if (value && std::bit_cast<std::uint32_t>(*value) ==
                   std::bit_cast<std::uint32_t>(std::strtof(text.c_str(), nullptr))) {
    return;
  }
  FAIL_CHECK("misread " << text);
}

float random_finite(std::mt19937& random) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(random() % 0x7F7FFFFF | (random() & 0x80000000)));
}

std::string decimal_of(float value) {
  std::string text;
  append_decimal(text, value);
  return text;
}

std::string json_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

}  // namespace

TEST_CASE("decimals are rounded once to FP32, however close to a tie") {
  // Rounded to a double first, this would become an exact tie, and then round to 1.
  CHECK(parse_number("1.00000005960464477539062500000001") == 1 + 0x1p-23F);
  std::mt19937 random{1};
  for (int i = 0; i < 20000; ++i) {
    const float value =
        i % 2 == 0 ? random_finite(random) : std::ldexp(static_cast<float>(random()), -30 - i % 20);
    const double tie = (double{value} + std::nextafter(value, INFINITY)) / 2;
    const int digits = static_cast<int>(random() % 40);
    for (const double near : {double{value}, tie, std::nextafter(tie, 0.0), std::nextafter(tie, 2 * tie)}) {
      check_rounding(fmt::format("{}", near));
      check_rounding(fmt::format("{:.{}e}", near, digits));
      check_rounding(fmt::format("{:.{}f}", near, digits));
    }
  }
  for (const char* edge :
       {"-0", "-0.0", "1.", ".5", "+1", "1E+2", "1e-45", "7e-46", "1e-400", "-1e400", "0e999", "3.4028235e38",
        "3.4028236e38", "1e99999999999999999999", "-inf", "Infinity"}) {
    check_rounding(edge);
  }
  check_rounding("0." + std::string(400, '0') + "1");
  check_rounding("1" + std::string(400, '0') + "e-10");
  for (const char* other :
       {"", "-", ".", "e5", "1e", "1e+", "+-1", "--1", "1.2.3", "1,5", "0x10", "1 ", "1.5\xB0"}) {
    CHECK_FALSE(parse_number(other));
  }
}

TEST_CASE("a score prints as the shortest plain decimal that reads back") {
  CHECK(decimal_of(1) == "1");
  CHECK(decimal_of(0.1F) == "0.1");
  CHECK(decimal_of(640000) == "640000");
  CHECK(decimal_of(-1.5e-7F) == "-0.00000015");
  CHECK(decimal_of(-1.5e20F) == "-150000000000000000000");
  CHECK(decimal_of(123456789.0F) == "123456790");
  CHECK(decimal_of(INFINITY) == "1e999");
  std::mt19937 random{2};
  for (int i = 0; i < 20000; ++i) {
    const float value = random_finite(random);
    const std::string text = decimal_of(value);
    REQUIRE(text.find('e') == std::string::npos);
    REQUIRE(std::strtof(text.c_str(), nullptr) == value);
  }
}

TEST_CASE("any bytes become a valid JSON string") {
  CHECK(json_string("a\"\\\t\n\x01é€\U0001F600") == "\"a\\\"\\\\\\t\\n\\u0001é€\U0001F600\"");
  CHECK(json_string("a\xE9z") == "\"a\uFFFDz\"");
  CHECK(json_string("\xE2\x82") == "\"\uFFFD\uFFFD\"");                      // Cut short.
  CHECK(json_string("\xE0\x80\x80") == "\"\uFFFD\uFFFD\uFFFD\"");            // Overlong.
  CHECK(json_string("\xED\xA0\x80") == "\"\uFFFD\uFFFD\uFFFD\"");            // A surrogate.
  CHECK(json_string("\xF4\x90\x80\x80") == "\"\uFFFD\uFFFD\uFFFD\uFFFD\"");  // Past the last code point.
}

TEST_CASE("a vector in text is refused where its separators leave doubt") {
  for (const char* text : {"0,5 1,5", "1,,2", "[1,2", "[1,2)", "1-2", "[[1,2],[3,4]]", "np.float32(1"}) {
    std::vector<float> values;
    CAPTURE(text);
    CHECK(parse_vector(text, values) != "");
  }
}

TEST_CASE("base64 is read and checked, but a short word is not taken for it") {
  const auto decode = [](std::string_view text) {
    std::vector<float> values;
    return parse_vector_text(text, {}, values).empty() ? values : std::vector<float>{};
  };
  CHECK(decode("AACAPw==") == std::vector<float>{1});
  CHECK(decode("AACAPw").empty());
  CHECK(decode("AACAPwAAAEAAAEBA") == std::vector<float>{1, 2, 3});
  CHECK(decode("AACAPwAAAEAAAEBAAACAQA") == std::vector<float>{1, 2, 3, 4});
  CHECK(decode("AACAPwAAAEAAAEBAA").empty());
  CHECK(decode("AAC!Pw==").empty());
  CHECK(decode("=").empty());
}
