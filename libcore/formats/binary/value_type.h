// The number types that binary files use, and their conversion to the types that hrxdb searches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "hrxdb/types.h"

namespace hrxdb {

enum class NumberKind : std::uint8_t { kFloat, kBFloat, kSigned, kUnsigned };

struct ValueType {
  NumberKind kind = NumberKind::kFloat;
  std::size_t bytes = 4;  // 1, 2, 4 or 8.
  bool big_endian = false;

  static ValueType of(DType dtype);

  [[nodiscard]] bool is_integer() const {
    return kind == NumberKind::kSigned || kind == NumberKind::kUnsigned;
  }
  // The type after conversion. FP64 and integers of more than 8 bits become FP32.
  [[nodiscard]] DType dtype() const;
  // Whether the values need no conversion.
  [[nodiscard]] bool is_native() const;
  // A name for messages, such as "f32" or "i64".
  [[nodiscard]] std::string name() const;

  // Writes `count` values as dtype(). Returns false if FP32 cannot hold one of the integers exactly.
  bool convert(const std::byte* source, std::size_t count, std::byte* destination) const;
  // Reads one integer. Unsigned values of 2^63 or more become negative.
  [[nodiscard]] std::int64_t integer(const std::byte* source) const;
  // Prints one value as the shortest decimal that reads back as it. Floats always have a point
  // or an exponent.
  [[nodiscard]] std::string print(const std::byte* source) const;
};

// The BadRow::reason for a row that convert() fails on.
inline constexpr std::string_view kInexactInteger = "holds an integer that FP32 cannot represent exactly";

}  // namespace hrxdb
