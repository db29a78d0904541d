// Helpers for parsing binary files: views of raw bytes, unaligned loads, and sizes that cannot overflow.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace hrxdb {

static_assert(std::endian::native == std::endian::little, "files are used in place, and are little-endian");

inline std::string_view as_chars(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Views bytes as an array. They must be aligned for the type, as the sections of an .hrx file are.
template <typename Item>
std::span<const Item> items_in(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const Item*>(bytes.data()), bytes.size() / sizeof(Item)};
}

// Reads a little-endian value at any alignment.
template <typename Value>
Value load(const void* address) {
  Value value;
  std::memcpy(static_cast<void*>(&value), address, sizeof value);
  return value;
}

// Arithmetic for sizes from untrusted headers. An overflow gives UINT64_MAX, which fails any size check.
constexpr std::uint64_t saturating_multiply(std::uint64_t a, std::uint64_t b) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}
constexpr std::uint64_t saturating_add(std::uint64_t a, std::uint64_t b) {
  return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

}  // namespace hrxdb
