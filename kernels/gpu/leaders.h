// How scans end when they assign rows to centroids; see assign.h.
#pragma once

#include "kernels/gpu/assign.h"
#include "kernels/gpu/nominate.h"

namespace hrxdb::gpu {

inline constexpr std::uint32_t kPlaceBits = kBandCentroids - 1;

// The bound must be finite.
HRXDB_DEVICE float with_place(float bound, std::uint32_t kept_bits, unsigned place) {
  return kernels::bits_as<float>((kernels::bits_as<std::uint32_t>(bound) & kept_bits) | place);
}
HRXDB_DEVICE unsigned place_of(float leader) { return kernels::bits_as<std::uint32_t>(leader) & kPlaceBits; }
// Makes up for the bits that the place took.
HRXDB_DEVICE float bound_of(float leader) { return leader + std::fabs(leader) * 0x1p-16F + 0x1p-126F; }

HRXDB_DEVICE void enter(Leaders& leaders, float bound) {
  leaders.second = fmaxf(leaders.second, fminf(leaders.first, bound));
  leaders.first = fmaxf(leaders.first, bound);
}

HRXDB_DEVICE void join(Leaders& leaders, Leaders other) {
  leaders.second = fmaxf(leaders.second, other.second);
  enter(leaders, other.first);
}

// Of the four lanes that share a row, in each of them.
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
        terms{job.points[index], job.points[index + 8]} {}

  std::uint32_t index;  // In the pass.
  PointTerms terms[2];
};

// The fragment holds whole bands.
template <unsigned kGroups>
HRXDB_DEVICE void write_leaders(const Assign& job, const Fragment<float, kGroups>& fragment,
                                const FragmentPoints& rows, std::uint32_t first_centroid) {
  constexpr unsigned kBandGroups = kBandCentroids / 8;
  static_assert(kGroups % kBandGroups == 0);
  const std::size_t row = rows.index;
  const PointTerms(&points)[2] = rows.terms;
  const RowTerms* terms = job.centroid_terms + first_centroid + fragment_query();

#pragma unroll
  for (unsigned band = 0; band < kGroups / kBandGroups; ++band) {
    Leaders leaders[2] = {{-kernels::kInfinity, -kernels::kInfinity},
                          {-kernels::kInfinity, -kernels::kInfinity}};
#pragma unroll
    for (unsigned column = 0; column < 2 * kBandGroups; ++column) {
      const unsigned place = column / 2 * 8 + column % 2;
      const RowTerms centroid = terms[band * kBandCentroids + place];
#pragma unroll
      for (unsigned i = 0; i < 2; ++i) {
        const float dot = fragment.dots[band * kBandGroups + column / 2][2 * i + column % 2];
        const float bound =
            kernels::merit_bound(std::fma(dot, points[i].factor, points[i].lift), centroid, points[i].weight);
        enter(leaders[i], with_place(bound, ~kPlaceBits, place));
      }
    }
#pragma unroll
    for (unsigned i = 0; i < 2; ++i) {
      const Leaders joined =
          join_lanes({with_place(leaders[i].first, ~0U, fragment_query()), leaders[i].second});
      if (lane_index() % 4 == 0)
        job.leaders[(row + 8 * i) * job.bands + first_centroid / kBandCentroids + band] = joined;
    }
  }
}

}  // namespace hrxdb::gpu
