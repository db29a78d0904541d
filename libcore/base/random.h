// A random number generator (SplitMix64) that gives the same sequence for a seed on every platform.
#pragma once

#include <cstdint>

namespace hrxdb {

// Returns word number `index` of the sequence for `key`, without computing the words before it.
constexpr std::uint64_t random_word(std::uint64_t key, std::uint64_t index) {
  std::uint64_t word = key + (index + 1) * 0x9E3779B97F4A7C15U;
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9U;
  word = (word ^ word >> 27) * 0x94D049BB133111EBU;
  return word ^ word >> 31;
}

// Steps through the sequence of random_word().
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_{seed} {}

  std::uint64_t word() { return random_word(seed_, index_++); }
  std::uint64_t below(std::uint64_t limit) { return word() % limit; }
  // A uniform number in [0, 1).
  double share() { return static_cast<double>(word() >> 11) * 0x1p-53; }

 private:
  std::uint64_t seed_;
  std::uint64_t index_ = 0;
};

}  // namespace hrxdb
