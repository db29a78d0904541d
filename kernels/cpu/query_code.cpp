// Adds up the values of a query's code that meet in each short sum.
#include "kernels/cpu/query_code.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace hrxdb::kernels::cpu {
namespace {

// A number for each of eight pairs of values. The pairs of a run's two sums take turns.
using Pairs = std::int16_t __attribute__((vector_size(16)));

Pairs larger(Pairs a, Pairs b) { return a > b ? a : b; }

// Gives each pair the total of those of its own sum.
Pairs totals(Pairs pairs) {
  pairs += __builtin_shufflevector(pairs, pairs, 4, 5, 6, 7, 0, 1, 2, 3);
  return pairs + __builtin_shufflevector(pairs, pairs, 2, 3, 0, 1, 6, 7, 4, 5);
}

float largest_of(Pairs pairs) {
  std::int16_t largest = 0;
  for (int i = 0; i < 8; ++i) largest = std::max<std::int16_t>(largest, pairs[i]);
  return largest;
}

// The query's values in the two short sums of a run.
struct RunTotals {
  explicit RunTotals(const std::int8_t* run) {
    for (std::uint32_t i = 0; i < kRunValues; i += sizeof(Pairs)) {
      Pairs both;
      std::memcpy(&both, run + i, sizeof both);
      const Pairs first = ((both & 0xFF) ^ 0x80) - 0x80;
      const Pairs second = both >> 8;
      const Pairs positive = larger(first, Pairs{}) + larger(second, Pairs{});
      largest_pair = larger(largest_pair, positive);
      positives += positive;
      magnitudes += 2 * positive - first - second;
    }
    positives = totals(positives);
    magnitudes = totals(magnitudes);
  }

  Pairs positives{};
  Pairs magnitudes{};
  Pairs largest_pair{};  // Of positive values.
};

}  // namespace

float short_sum_share(std::span<const std::int8_t> code) {
  // The products of a pair are added first, with saturation, which must never lower them.
  constexpr float kMostInPair = 128;
  // A sum of an unrelated row then lies over four deviations above where it would wrap.
  constexpr float kMostMagnitudes = 352;
  Pairs pair{};
  Pairs magnitudes{};
  for (std::size_t first = 0; first < code.size(); first += kRunValues) {
    const RunTotals run{&code[first]};
    pair = larger(pair, run.largest_pair);
    magnitudes = larger(magnitudes, run.magnitudes);
  }
  return std::max(largest_of(pair) / kMostInPair, largest_of(magnitudes) / kMostMagnitudes);
}

std::int32_t finish_query_code(std::span<std::int8_t> code, unsigned bits, bool for_short_sums) {
  std::int32_t excess = (bits == 8 ? 128 : 120) * std::accumulate(code.begin(), code.end(), 0);
  if (!for_short_sums) return excess;
  std::int8_t* starts = code.data() + code.size();
  for (std::size_t first = 0; first < code.size(); first += kRunValues) {
    const RunTotals run{&code[first]};
    for (const int positives : {run.positives[0], run.positives[1]}) {
      const int start = INT16_MAX - 255 * positives;
      const auto wrapped = static_cast<std::int16_t>(start);
      std::memcpy(starts, &wrapped, sizeof wrapped);
      starts += sizeof wrapped;
      excess += start;
    }
  }
  return excess;
}

}  // namespace hrxdb::kernels::cpu
