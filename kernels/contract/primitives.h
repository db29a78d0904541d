// The arguments of the column primitives, which mean the same on every device.
#pragma once

#include <cstdint>

#include "kernels/contract/array.h"

namespace hrxdb::kernels {

// Any comparison with a number: it passes the values whose ranks are from `low` to `high`, or all others.
struct Predicate {
  std::uint64_t low = 0;
  std::uint64_t high = UINT64_MAX;
  bool negated = false;

  [[nodiscard]] HRXDB_SHARED bool passes(std::uint64_t rank) const {
    return (rank >= low && rank <= high) != negated;
  }
};

// Whether sum i includes value i.
enum class PrefixSum : std::uint8_t { kInclusive, kExclusive };

// A stable sort, by rank. Floats come out as their ranks have them: with no -0, and one kind of NaN.
struct Sort {
  Array keys;
  // If given, a number for each key, which moves with it. Positions give the permutation that sorts, with
  // which gather() moves anything wider.
  Array payload;                            // Of 32-bit values.
  void* sorted_keys = nullptr;              // May be the keys themselves.
  std::uint32_t* sorted_payload = nullptr;  // May be the payload itself. Null for none.
  unsigned key_bits = 64;                   // Only so many low bits count. Each 8 fewer save a pass.
  bool descending = false;

  // encode() gives the code by which key i is sorted in ascending order, and decode() turns it back.
  template <typename Word>
  [[nodiscard]] HRXDB_SHARED Word encode(std::uint64_t i) const {
    return descending ? ~rank_at<Word>(keys, i) : rank_at<Word>(keys, i);
  }
  template <typename Word>
  [[nodiscard]] HRXDB_SHARED Word decode(Word code) const {
    return bits_of_rank<Word>(descending ? ~code : code, keys.type);
  }
  [[nodiscard]] constexpr unsigned bits() const {
    return key_bits < 8 * bytes_of(keys.type) ? key_bits : static_cast<unsigned>(8 * bytes_of(keys.type));
  }
};

// The stretches of equal rank in an array. Each list has room for as many runs as the array has values.
struct RunOutputs {
  void* values = nullptr;  // The first of each run.
  std::uint32_t* lengths = nullptr;
  std::uint64_t* count = nullptr;
};

// How many of the ascending numbers at(0) to at(count - 1) are at most `value`.
template <typename At>
HRXDB_SHARED std::uint64_t count_up_to(std::uint64_t value, std::uint64_t count, At at) {
  std::uint64_t low = 0;
  while (low < count) {
    const std::uint64_t middle = low + (count - low) / 2;
    if (at(middle) <= value) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

struct Bins {
  std::uint32_t count = 0;
  // count + 1 ascending ranks; bin i takes those from edge i to just under edge i + 1. With none, the values
  // are integers, and each is the number of its bin.
  const std::uint64_t* edges = nullptr;

  // `count` or more for a value that is in no bin.
  template <typename Word>
  [[nodiscard]] HRXDB_SHARED std::uint64_t of(const Array& array, std::uint64_t i) const {
    if (edges == nullptr) return array.integer(i);
    const auto edge = [this](std::uint64_t bin) { return edges[bin]; };
    return count_up_to(rank_at<Word>(array, i), std::uint64_t{count} + 1, edge) - 1;
  }
};

// A result has 64 bits: a sum of integers modulo 2^64; the rank of the least or greatest value; or the first
// position of that value. No values at all give identity_of().
enum class Reduction : std::uint8_t { kSum, kMin, kMax, kArgMin, kArgMax };

HRXDB_SHARED constexpr std::uint64_t identity_of(Reduction reduction) {
  return reduction == Reduction::kSum || reduction == Reduction::kMax ? 0 : UINT64_MAX;
}

HRXDB_SHARED constexpr bool finds_position(Reduction reduction) { return reduction >= Reduction::kArgMin; }

// The reduction whose result a position is sought for.
HRXDB_SHARED constexpr Reduction extreme_of(Reduction reduction) {
  return reduction == Reduction::kArgMin ? Reduction::kMin : Reduction::kMax;
}

HRXDB_SHARED constexpr std::uint64_t combine(Reduction reduction, std::uint64_t a, std::uint64_t b) {
  if (reduction == Reduction::kSum) return a + b;
  return (reduction == Reduction::kMax ? a > b : a < b) ? a : b;
}

// One result for all the values or, to reduce by key, one for each run.
struct Reduce {
  Reduction reduction = Reduction::kSum;
  Array values;
  // If it has a size, the inclusive scan of the runs' 32-bit lengths, which add up to the values' length.
  Array run_ends;
  std::uint64_t* results = nullptr;

  [[nodiscard]] HRXDB_SHARED bool by_run() const { return run_ends.size != 0; }

  [[nodiscard]] HRXDB_SHARED std::uint64_t run_of(std::uint64_t i) const {
    if (!by_run()) return 0;
    return count_up_to(i, run_ends.length(),
                       [this](std::uint64_t run) { return run_ends.word<std::uint32_t>(run); });
  }

  // What a value gives to a sum, a minimum or a maximum.
  template <typename Word>
  [[nodiscard]] HRXDB_SHARED std::uint64_t term(Word bits) const {
    if (reduction != Reduction::kSum) return rank_of(bits, values.type);
    return values.type == Scalar::kI32 ? static_cast<std::uint64_t>(static_cast<std::int32_t>(bits)) : bits;
  }
};

// The Walsh-Hadamard transform of each row, in natural order: FP32 butterflies at strides of 1, 2, 4, ...
struct WalshHadamard {
  const float* values = nullptr;
  float* transformed = nullptr;  // May be the values themselves.
  std::uint64_t rows = 0;
  std::uint32_t width = 1;  // A power of two.
  float scale = 1;

  // Scales a sum, and gives every NaN the same bits, because chips differ in the NaN that they make.
  [[nodiscard]] HRXDB_SHARED float finish(float sum) const {
    const float scaled = sum * scale + 0.0F;
    return scaled == scaled ? scaled : kNotANumber;  // NOLINT(misc-redundant-expression)
  }
};

HRXDB_SHARED void butterfly(float& low, float& high) {
  const float sum = low + high;
  high = low - high;
  low = sum;
}

}  // namespace hrxdb::kernels
