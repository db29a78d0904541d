// The last step of a k-means scan (assign.h): keeps each row's two highest bounds in each band of centroids.
#pragma once

#include "kernels/gpu/assign.h"
#include "kernels/gpu/nominate.h"

namespace hrxdb::gpu {

inline constexpr std::uint32_t kPlaceBits = kBandCentroids - 1;

// Stores a centroid's place in its band in the low bits of a bound, which must be finite.
HRXDB_DEVICE float with_place(float bound, std::uint32_t kept_bits, unsigned place) {
  return kernels::bits_as<float>((kernels::bits_as<std::uint32_t>(bound) & kept_bits) | place);
}
HRXDB_DEVICE unsigned place_of(float leader) { return kernels::bits_as<std::uint32_t>(leader) & kPlaceBits; }
// Raises a stored bound by enough to make up for the low bits that the place overwrote.
HRXDB_DEVICE float bound_of(float leader) { return leader + std::fabs(leader) * 0x1p-16F + 0x1p-126F; }

HRXDB_DEVICE void enter(Leaders& leaders, float bound) {
  leaders.second = fmaxf(leaders.second, fminf(leaders.first, bound));
  leaders.first = fmaxf(leaders.first, bound);
}

HRXDB_DEVICE void join(Leaders& leaders, Leaders other) {
  leaders.second = fmaxf(leaders.second, other.second);
  enter(leaders, other.first);
}

// Merges the Leaders of the four lanes that share a row, and returns the result in each.
HRXDB_DEVICE Leaders join_lanes(Leaders own) {
#pragma unroll
  for (unsigned mask = 1; mask < 4; mask *= 2)
    join(own, {team_swap(own.first, mask), team_swap(own.second, mask)});
  return own;
}

// The two rows whose dot products a lane holds.
struct FragmentPoints {
  HRXDB_DEVICE FragmentPoints(const Assign& job, std::uint32_t first_row)
      : index{first_row - job.range.begin + fragment_row()},
        coeffs{job.points[index], job.points[index + 8]} {}

  std::uint32_t index;  // In the pass.
  PointCoeffs coeffs[2];
};

// Writes the Leaders of a fragment, which holds up to four whole bands. `coeffs` starts at `first_centroid`.
template <unsigned kGroups>
HRXDB_DEVICE void write_leaders(const Assign& job, const Fragment<float, kGroups>& fragment,
                                const FragmentPoints& rows, const BoundCoeffs* coeffs,
                                std::uint32_t first_centroid) {
  constexpr unsigned kBandGroups = kBandCentroids / 8;
  constexpr unsigned kBands = kGroups / kBandGroups;
  static_assert(kGroups % kBandGroups == 0 && kBands <= 4);
  constexpr Leaders kNone{-kernels::kInfinity, -kernels::kInfinity};

  // Each of a row's four lanes ends up with one band, so that they write side by side.
  const unsigned own_band = lane_index() % 4;
  Leaders own[2] = {kNone, kNone};
#pragma unroll
  for (unsigned band = 0; band < kBands; ++band) {
    Leaders leaders[2] = {kNone, kNone};
#pragma unroll
    for (unsigned column = 0; column < 2 * kBandGroups; ++column) {
      const unsigned place = column / 2 * 8 + column % 2;
      const BoundCoeffs centroid = coeffs[fragment_query() + band * kBandCentroids + place];
#pragma unroll
      for (unsigned i = 0; i < 2; ++i) {
        const PointCoeffs& point = rows.coeffs[i];
        const float dot = fragment.dots[band * kBandGroups + column / 2][2 * i + column % 2];
        const float bound =
            kernels::merit_bound(std::fma(dot, point.factor, point.lift), centroid, point.weight);
        enter(leaders[i], with_place(bound, job.bound_bits, place));
      }
    }
#pragma unroll
    for (unsigned i = 0; i < 2; ++i) {
      const Leaders joined =
          join_lanes({with_place(leaders[i].first, ~0U, fragment_query()), leaders[i].second});
      if (band == own_band) own[i] = joined;
    }
  }
#pragma unroll
  for (unsigned i = 0; i < 2; ++i) {
    const std::size_t row = rows.index + 8 * i;
    if (own_band < kBands) job.leaders[row * job.bands + first_centroid / kBandCentroids + own_band] = own[i];
  }
}

}  // namespace hrxdb::gpu
