// Converts and prints numbers of any width and byte order.
#include "formats/binary/value_type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/bytes.h"
#include "base/row_block.h"

namespace hrxdb {
namespace {

template <typename Value>
Value load_value(const std::byte* source, bool big_endian) {
  if (!big_endian) return load<Value>(source);
  std::array<std::byte, sizeof(Value)> reversed{};
  std::reverse_copy(source, source + sizeof(Value), reversed.begin());
  return std::bit_cast<Value>(reversed);
}

template <typename Integer>
bool fits_float(Integer value) {
  const auto bits = static_cast<std::uint64_t>(value);
  const std::uint64_t magnitude = value > 0 ? bits : -bits;
  return 64 - std::countl_zero(magnitude) - std::countr_zero(magnitude) <= std::numeric_limits<float>::digits;
}

template <typename From, typename To>
bool convert_each(const std::byte* source, std::size_t count, bool big_endian, std::byte* destination) {
  bool exact = true;
  for (std::size_t i = 0; i < count; ++i) {
    const auto from = load_value<From>(source + i * sizeof(From), big_endian);
    if constexpr (std::is_integral_v<From> && sizeof(From) > 2) exact = exact && fits_float(from);
    const auto to = static_cast<To>(from);
    std::memcpy(destination + i * sizeof to, &to, sizeof to);
  }
  return exact;
}

// Returns visit(Integer{}), for the C++ type that `type` describes.
template <typename Visit>
auto visit_integer(const ValueType& type, Visit visit) {
  const bool is_signed = type.kind == NumberKind::kSigned;
  switch (type.bytes) {
    case 1: return is_signed ? visit(std::int8_t{}) : visit(std::uint8_t{});
    case 2: return is_signed ? visit(std::int16_t{}) : visit(std::uint16_t{});
    case 4: return is_signed ? visit(std::int32_t{}) : visit(std::uint32_t{});
    default: return is_signed ? visit(std::int64_t{}) : visit(std::uint64_t{});
  }
}

template <typename Float>
std::string print_float(Float value) {
  std::array<char, 32> digits{};
  std::string text{digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace

ValueType ValueType::of(DType dtype) {
  switch (dtype) {
    case DType::kBF16: return {NumberKind::kBFloat, 2};
    case DType::kU8: return {NumberKind::kUnsigned, 1};
    case DType::kI8: return {NumberKind::kSigned, 1};
    default: return {NumberKind::kFloat, value_bytes(dtype)};
  }
}

DType ValueType::dtype() const {
  if (bytes == 1) return kind == NumberKind::kSigned ? DType::kI8 : DType::kU8;
  if (bytes == 2 && !is_integer()) return kind == NumberKind::kBFloat ? DType::kBF16 : DType::kF16;
  return DType::kF32;
}

bool ValueType::is_native() const { return bytes == 1 || (!big_endian && !is_integer() && bytes <= 4); }

std::string ValueType::name() const {
  constexpr std::array<const char*, 4> kPrefixes{"f", "bf", "i", "u"};
  return kPrefixes.at(static_cast<std::size_t>(kind)) + std::to_string(bytes * 8);
}

bool ValueType::convert(const std::byte* source, std::size_t count, std::byte* destination) const {
  if (is_native()) {
    std::copy_n(source, count * bytes, destination);
    return true;
  }
  if (is_integer()) {
    return visit_integer(*this, [&]<typename Integer>(Integer /*zero*/) {
      return convert_each<Integer, float>(source, count, big_endian, destination);
    });
  }
  switch (bytes) {
    case 2: return convert_each<std::uint16_t, std::uint16_t>(source, count, big_endian, destination);
    case 4: return convert_each<float, float>(source, count, big_endian, destination);
    default: return convert_each<double, float>(source, count, big_endian, destination);
  }
}

std::int64_t ValueType::integer(const std::byte* source) const {
  return visit_integer(*this, [&]<typename Integer>(Integer /*zero*/) {
    return static_cast<std::int64_t>(load_value<Integer>(source, big_endian));
  });
}

std::string ValueType::print(const std::byte* source) const {
  if (is_integer()) {
    return visit_integer(*this, [&]<typename Integer>(Integer /*zero*/) {
      return std::to_string(load_value<Integer>(source, big_endian));
    });
  }
  if (bytes == sizeof(double)) return print_float(load_value<double>(source, big_endian));
  alignas(float) std::array<std::byte, sizeof(float)> native{};
  convert(source, 1, native.data());
  float value = 0;
  read_row({native.data(), 1, 1, dtype()}, 0, &value);
  return print_float(value);
}

}  // namespace hrxdb
