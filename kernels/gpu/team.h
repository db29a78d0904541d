// What a team of lanes does together: sums and appends.
#pragma once

#include "kernels/contract/exact_score.h"
#include "kernels/gpu/layout.h"
#include "kernels/gpu/vendor/device.h"
#include "kernels/gpu/vendor/grid.h"

namespace hrxdb::gpu {

template <typename T>
HRXDB_SHARED constexpr T smaller(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
HRXDB_SHARED constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

HRXDB_DEVICE std::size_t team_in_grid() { return std::size_t{blockIdx.x} * teams_in_block() + team_index(); }

HRXDB_DEVICE std::size_t team_in_grid(GridPart part) {
  return std::size_t{part.block()} * teams_in_block() + team_index();
}

HRXDB_DEVICE std::size_t teams_in_grid() { return std::size_t{gridDim.x} * teams_in_block(); }

// Removes and returns the lowest set bit's position.
HRXDB_DEVICE unsigned take_lowest(std::uint32_t& bits) {
  const auto position = static_cast<unsigned>(__ffs(static_cast<int>(bits)) - 1);
  bits &= bits - 1;
  return position;
}

HRXDB_DEVICE unsigned count_ones(unsigned long long bits) {
  return __popc(static_cast<std::uint32_t>(bits)) + __popc(static_cast<std::uint32_t>(bits >> 32));
}

// The sum over each aligned group of kLanes, in every lane. It folds in halves, as the exact score must.
template <unsigned kLanes = kTeamLanes, typename T>
HRXDB_DEVICE T team_sum(T value) {
#pragma unroll
  for (unsigned half = kLanes / 2; half > 0; half /= 2) value += team_swap(value, half);
  return value;
}

template <unsigned kLanes = kTeamLanes, typename T>
HRXDB_DEVICE T team_max(T value) {
#pragma unroll
  for (unsigned half = kLanes / 2; half > 0; half /= 2) value = larger(value, team_swap(value, half));
  return value;
}

// The sum over this lane and those before it.
HRXDB_DEVICE std::uint32_t team_running_sum(std::uint32_t value) {
  for (unsigned distance = 1; distance < kTeamLanes; distance *= 2) {
    const std::uint32_t earlier = team_read(value, (lane_index() - distance) % kTeamLanes);
    if (lane_index() >= distance) value += earlier;
  }
  return value;
}

// How many lanes before this one voted.
HRXDB_DEVICE unsigned votes_before(std::uint32_t votes) {
  return static_cast<unsigned>(__popc(votes & ((1U << lane_index()) - 1)));
}

// Gives each lane that wants one a slot of its own, with a single atomic.
HRXDB_DEVICE std::uint32_t team_claim(bool wanted, std::uint32_t* count) {
  const std::uint32_t votes = team_ballot(wanted);
  if (votes == 0) return 0;
  std::uint32_t first = 0;
  if (lane_index() == 0) first = atomicAdd(count, static_cast<std::uint32_t>(__popc(votes)));
  return team_read(first, 0) + votes_before(votes);
}

HRXDB_DEVICE void team_append(bool has_key, Key key, Key* keys, std::uint32_t* count) {
  const std::uint32_t slot = team_claim(has_key, count);
  if (has_key) keys[slot] = key;
}

HRXDB_DEVICE double widen(double value) { return value; }
HRXDB_DEVICE float widen(float value) { return value; }
HRXDB_DEVICE float widen(std::uint16_t half) { return from_half(half); }

// Σa·b in the order of the exact score, with lane i holding partial sum i.
template <typename A, typename B>
HRXDB_DEVICE double team_exact_dot(const A* a, const B* b, std::uint32_t dims) {
  static_assert(kernels::kPartialSums == kTeamLanes);
  kernels::ExactSums sums;
#pragma unroll 4
  for (std::uint32_t i = lane_index(); i < dims; i += kTeamLanes)
    kernels::accumulate(false, widen(a[i]), widen(b[i]), sums);
  return team_sum(sums.pair);
}

// Writes `length` FP16 values: the vector times `factor`, then zeros.
template <typename Value>
HRXDB_DEVICE void write_scaled(const Value* values, std::uint32_t dims, double factor, std::uint16_t* encoded,
                               std::uint32_t length) {
  for (std::uint32_t i = lane_index(); i < length; i += kTeamLanes) {
    encoded[i] = to_half(i < dims ? static_cast<float>(values[i] * factor) : 0);
  }
}

// Calls use(values) with a pointer to the row's own values, whichever type they have.
template <typename Use>
HRXDB_DEVICE auto with_row(const Rows& rows, std::size_t row, Use use) {
  return rows.wide != nullptr ? use(rows.wide + row * rows.pitch) : use(rows.halves + row * rows.pitch);
}

}  // namespace hrxdb::gpu
