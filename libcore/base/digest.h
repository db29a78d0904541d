// A hash of a few values in a row, for telling whether two runs had the same. It is stored: never change it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/checksum.h"

namespace hrxdb {

class Digest {
 public:
  explicit Digest(std::uint64_t seed = 0) : value_{seed} {}

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Digest& add(Number number) {
    return add_bytes(&number, sizeof number);
  }
  // Of numbers or characters.
  template <typename List>
  Digest& add_list(const List& list) {
    return add_bytes(list.data(), list.size() * sizeof list[0]);
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  Digest& add_bytes(const void* data, std::size_t bytes) {
    value_ = XXH3_64bits_withSeed(data, bytes, value_);
    return *this;
  }

  std::uint64_t value_;
};

}  // namespace hrxdb
