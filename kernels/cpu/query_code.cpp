// Adds up the values of a query's code that meet in each short sum.
#include "kernels/cpu/query_code.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

namespace hrxdb::kernels::cpu {
namespace {

// The query's values in the two short sums of a run.
struct RunTotals {
  explicit RunTotals(const std::int8_t* run) {
    for (std::uint32_t i = 0; i < kRunValues; i += 4) {
      for (std::uint32_t half = 0; half < 2; ++half) {
        const int first = run[i + 2 * half];
        const int second = run[i + 2 * half + 1];
        const int pair = std::max(first, 0) + std::max(second, 0);
        largest_pair = std::max(largest_pair, pair);
        positives[half] += pair;
        magnitudes[half] += 2 * pair - first - second;
      }
    }
  }

  std::array<int, 2> positives{};
  std::array<int, 2> magnitudes{};
  int largest_pair = 0;  // Of positive values.
};

}  // namespace

float short_sum_share(std::span<const std::int8_t> code) {
  // The products of a pair are added first, with saturation, which must never lower them.
  constexpr float kMostInPair = 128;
  // A sum of an unrelated row then lies over four deviations above where it would wrap.
  constexpr float kMostMagnitudes = 352;
  int pair = 0;
  int magnitudes = 0;
  for (std::size_t first = 0; first < code.size(); first += kRunValues) {
    const RunTotals totals{&code[first]};
    pair = std::max(pair, totals.largest_pair);
    magnitudes = std::max({magnitudes, totals.magnitudes[0], totals.magnitudes[1]});
  }
  return std::max(static_cast<float>(pair) / kMostInPair, static_cast<float>(magnitudes) / kMostMagnitudes);
}

std::int32_t finish_query_code(std::span<std::int8_t> code, unsigned bits, bool for_short_sums) {
  std::int32_t excess = (bits == 8 ? 128 : 120) * std::accumulate(code.begin(), code.end(), 0);
  if (!for_short_sums) return excess;
  std::int8_t* starts = code.data() + code.size();
  for (std::size_t first = 0; first < code.size(); first += kRunValues) {
    for (const int positives : RunTotals{&code[first]}.positives) {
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
