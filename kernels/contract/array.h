// Array: a column of numbers for the primitives, such as sort and histogram. Also defines the order of its
// values, which is the same on every device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/contract/portable.h"

namespace hrxdb::kernels {

enum class Scalar : std::uint8_t { kU32, kI32, kF32, kU64, kI64, kF64 };

HRXDB_SHARED constexpr std::size_t bytes_of(Scalar type) { return type < Scalar::kU64 ? 4 : 8; }
HRXDB_SHARED constexpr bool is_float(Scalar type) { return type == Scalar::kF32 || type == Scalar::kF64; }
HRXDB_SHARED constexpr bool is_signed_integer(Scalar type) {
  return type == Scalar::kI32 || type == Scalar::kI64;
}

template <typename T>
constexpr Scalar scalar_of() {
  static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8));
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Scalar::kF32 : Scalar::kF64;
  if (std::is_signed_v<T>) return sizeof(T) == 4 ? Scalar::kI32 : Scalar::kI64;
  return sizeof(T) == 4 ? Scalar::kU32 : Scalar::kU64;
}

// Calls use(Word{}) with the unsigned type that is as wide. Primitives tell the types of one width apart at
// run time, which costs less than reading a value does.
template <typename Use>
auto with_word(Scalar type, Use use) {
  return bytes_of(type) == 4 ? use(std::uint32_t{}) : use(std::uint64_t{});
}

// Aligned values in the memory of the device that works on them.
struct Array {
  const void* values = nullptr;  // Null stands for 0, 1, 2, ..., as unsigned integers.
  Scalar type = Scalar::kU32;
  std::uint64_t size = 0;
  // If given, only this many of the values exist. It lies on the device too, so that one primitive can go on
  // from another's result without the host having seen it.
  const std::uint64_t* count = nullptr;

  [[nodiscard]] HRXDB_SHARED std::uint64_t length() const {
    return count != nullptr && *count < size ? *count : size;
  }

  // The bits of value i.
  template <typename Word>
  [[nodiscard]] HRXDB_SHARED Word word(std::uint64_t i) const {
    auto bits = static_cast<Word>(i);
    if (values != nullptr) {
      const void* address = __builtin_assume_aligned(static_cast<const Word*>(values) + i, sizeof bits);
      __builtin_memcpy(&bits, address, sizeof bits);
    }
    return bits;
  }

  // An integer of either width, modulo 2^64.
  [[nodiscard]] HRXDB_SHARED std::uint64_t integer(std::uint64_t i) const {
    if (bytes_of(type) == 8) return word<std::uint64_t>(i);
    const auto bits = word<std::uint32_t>(i);
    return type == Scalar::kI32 ? static_cast<std::uint64_t>(static_cast<std::int32_t>(bits)) : bits;
  }
};

// Writes the bits of a value of any type.
template <typename Word>
HRXDB_SHARED void store(Word* address, std::type_identity_t<Word> bits) {
  __builtin_memcpy(__builtin_assume_aligned(address, sizeof bits), &bits, sizeof bits);
}

// An Array that views a vector or a span.
template <typename Values>
Array array_of(const Values& values) {
  return {values.data(), scalar_of<typename Values::value_type>(), values.size()};
}

template <typename Word>
constexpr Array positions(std::uint64_t size) {
  return {nullptr, scalar_of<Word>(), size};
}

// A mask has a bit for each value: bit i % 64 of word i / 64, as in a RowSet.
HRXDB_SHARED constexpr std::uint64_t mask_words(std::uint64_t size) { return (size + 63) / 64; }
HRXDB_SHARED bool mask_has(const std::uint64_t* mask, std::uint64_t i) {
  return (mask[i / 64] >> i % 64 & 1) != 0;
}
// Word `word` of a mask, without any bits from `length` on.
HRXDB_SHARED std::uint64_t mask_word(const std::uint64_t* mask, std::uint64_t word, std::uint64_t length) {
  if (word * 64 >= length) return 0;
  return length - word * 64 >= 64 ? mask[word] : mask[word] & ((std::uint64_t{1} << length % 64) - 1);
}

template <typename Word>
inline constexpr Word kSignBit = Word{1} << (8 * sizeof(Word) - 1);
template <typename Word>
inline constexpr Word kInfinityBits = static_cast<Word>(sizeof(Word) == 4 ? 0x7F800000 : 0x7FF0000000000000);
template <typename Word>
inline constexpr Word kNanBits = kInfinityBits<Word> | kInfinityBits<Word> >> 1;

// A value's rank: an unsigned integer that compares as the value does. -0 is 0, and every NaN is the same
// one, which comes after infinity.
template <typename Word>
HRXDB_SHARED Word rank_of(Word bits, Scalar type) {
  if (!is_float(type)) return is_signed_integer(type) ? bits ^ kSignBit<Word> : bits;
  const Word magnitude = bits & ~kSignBit<Word>;
  if (magnitude > kInfinityBits<Word>) return kNanBits<Word> | kSignBit<Word>;
  return bits > kSignBit<Word> ? ~bits : bits | kSignBit<Word>;
}

template <typename Word>
HRXDB_SHARED Word bits_of_rank(Word rank, Scalar type) {
  if (!is_float(type)) return rank_of(rank, type);
  return rank >= kSignBit<Word> ? rank ^ kSignBit<Word> : ~rank;
}

template <typename Word>
HRXDB_SHARED Word rank_at(const Array& array, std::uint64_t i) {
  return rank_of(array.word<Word>(i), array.type);
}

}  // namespace hrxdb::kernels
