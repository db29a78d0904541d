// The kinds of number that binary files hold, and how each becomes one of ours.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "hrxdb/types.h"

namespace hrxdb {

struct ValueType {
  enum class Kind : std::uint8_t { kFloat, kBFloat, kSigned, kUnsigned };

  Kind kind = Kind::kFloat;
  std::size_t bytes = 4;  // 1, 2, 4 or 8.
  bool big_endian = false;

  static ValueType of(DType dtype);

  [[nodiscard]] bool is_integer() const { return kind == Kind::kSigned || kind == Kind::kUnsigned; }
  // What the values are read as. FP64 and integers of more than 8 bits become FP32.
  [[nodiscard]] DType dtype() const;
  // Whether the bytes already are values of dtype().
  [[nodiscard]] bool is_native() const;
  // "f32", "i64".
  [[nodiscard]] std::string name() const;

  // Writes `count` values as dtype(). Returns false if FP32 cannot hold one of the integers exactly.
  bool convert(const std::byte* source, std::size_t count, std::byte* destination) const;
  // One integer. The largest unsigned ones wrap round.
  [[nodiscard]] std::int64_t integer(const std::byte* source) const;
  // One value, as the shortest decimal that reads back as it. Only a float has a point or an exponent.
  [[nodiscard]] std::string print(const std::byte* source) const;
};

// The BadRow::reason for a row that convert() fails on.
inline constexpr std::string_view kInexactInteger = "holds an integer that FP32 cannot represent exactly";

}  // namespace hrxdb
