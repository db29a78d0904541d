// A score and a row as one integer, so that "better" is ">" and ties do not depend on arrival order.
#pragma once

#include "kernels/contract/exact_score.h"
#include "kernels/contract/portable.h"

namespace hrxdb::kernels {

// The high half is the ordered_bits() of a value, and the low half the complemented row. No real key is 0.
using Key = unsigned long long;  // The type that 64-bit device atomics take.

// Maps floats to integers of the same order. -0 comes just under 0.
HRXDB_SHARED std::uint32_t ordered_bits(float value) {
  const auto bits = bits_as<std::uint32_t>(value);
  return (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
}

HRXDB_SHARED float from_ordered_bits(std::uint32_t bits) {
  return bits_as<float>((bits >> 31) != 0 ? bits & 0x7FFFFFFFU : ~bits);
}

HRXDB_SHARED Key make_key(float value, std::uint32_t row) { return Key{ordered_bits(value)} << 32 | ~row; }
HRXDB_SHARED float key_value(Key key) { return from_ordered_bits(static_cast<std::uint32_t>(key >> 32)); }
HRXDB_SHARED std::uint32_t key_row(Key key) { return ~static_cast<std::uint32_t>(key); }

// The lowest key that has this value.
HRXDB_SHARED Key lowest_key(float value) { return Key{ordered_bits(value)} << 32; }

// Turns a score into a value for which higher is better, and back.
HRXDB_SHARED float oriented(Metric metric, float score) { return lower_is_better(metric) ? -score : score; }

// A query's bounds on the oriented score.
struct ScoreBand {
  float worst = -kInfinity;
  float best = kInfinity;

  [[nodiscard]] HRXDB_SHARED bool admits(float value) const { return value >= worst && value <= best; }
};

HRXDB_SHARED ScoreBand band_of(Metric metric, ScoreBounds bounds) {
  return lower_is_better(metric) ? ScoreBand{-bounds.max, -bounds.min} : ScoreBand{bounds.min, bounds.max};
}

}  // namespace hrxdb::kernels
