// Random numbers that a seed fixes, with any library and in any order of use.
#pragma once

#include <cstdint>

namespace hrxdb {

// Word `index` of the SplitMix64 sequence that starts from `key`.
constexpr std::uint64_t random_word(std::uint64_t key, std::uint64_t index) {
  std::uint64_t word = key + (index + 1) * 0x9E3779B97F4A7C15U;
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9U;
  word = (word ^ word >> 27) * 0x94D049BB133111EBU;
  return word ^ word >> 31;
}

// That sequence, in order.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_{seed} {}

  std::uint64_t word() { return random_word(seed_, index_++); }
  std::uint64_t below(std::uint64_t limit) { return word() % limit; }
  // At least 0, and under 1.
  double share() { return static_cast<double>(word() >> 11) * 0x1p-53; }

 private:
  std::uint64_t seed_;
  std::uint64_t index_ = 0;
};

}  // namespace hrxdb
