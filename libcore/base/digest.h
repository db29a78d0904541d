// A hash of a sequence of values, used to tell whether two runs had the same inputs and options. Digests are
// saved in files, so the way they are computed must never change.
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
  // Adds a contiguous list of numbers or characters.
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
