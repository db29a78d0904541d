// The k-means kernels that run before and after the scan that assigns rows to centroids; see assign.h.
//
// Work    In pick, four lanes score each row's likeliest centroid. The few rows with a rival, and those
//         that change cluster, then get the whole team in turn.
// Exact   A centroid goes unscored only if its bound, or a higher one of its band, is under the floor.
// Limit   Reading the rows once, and in early rounds the atomics of the rows that change cluster.
#include "kernels/gpu/leaders.h"
#include "kernels/gpu/pass_rows.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kThreads = 256;

// The centroids are always rounded to scaled FP16 copies, and the rows only if they are FP32. Otherwise a
// product is scaled by PointCoeffs::factor instead, which errs by less than fp16_scan_error() has to spare.
__global__ void __launch_bounds__(kThreads) centroid_coeffs_kernel(const Assign job, bool rows_are_rounded) {
  const std::uint32_t centroid = blockIdx.x * kThreads + threadIdx.x;
  BoundCoeffs coeffs;
  if (centroid < job.query_count) {
    const double norm = std::sqrt(job.centroids.squares[centroid]);
    coeffs = kernels::row_coeffs(job.metric, norm, norm / kScaledNorm / kScaledNorm,
                                 fp16_scan_error(job.centroids.dims, rows_are_rounded));
  }
  // Leaders have no room for infinite bounds.
  coeffs.slack = fminf(fmaxf(coeffs.slack, -kernels::kLargestFloat), kernels::kLargestFloat);
  job.centroid_coeffs[centroid] = coeffs;
}

__global__ void __launch_bounds__(kTileRows) points_kernel(const GridPart part, const Assign job) {
  const std::uint32_t index = part.block() * kTileRows + threadIdx.x;
  const std::uint32_t row = job.range.begin + index;
  const double squares = row < job.range.end ? job.rows.squares[row] : 0;
  PointCoeffs point{.factor = 1, .weight = kernels::query_weight(job.metric, squares)};
  if (job.rows.wide == nullptr) {
    const double factor = kScaledNorm / kernels::query_length(squares);
    point.factor = static_cast<float>(factor);
    if (kFlushesSubnormals)
      point.lift = static_cast<float>(2 * fp16_flush_error(job.rows.dims) * kScaledNorm * factor);
  }
  job.points[index] = point;
}

// A row's best centroid so far, and what another's bound must reach to be scored.
struct BestSoFar {
  Key best = 0;
  float floor = 0;
};

template <typename Value>
struct CentroidPicker {
  const Assign& job;
  PassRows<Value> rows;

  [[nodiscard]] HRXDB_DEVICE const Leaders* leaders(std::size_t index) const {
    return job.leaders + index * job.bands;
  }
  [[nodiscard]] HRXDB_DEVICE std::uint32_t bands() const { return ceil_div(job.query_count, kBandCentroids); }

  // For each four lanes' row: the centroid with the highest bound. `runner_up` gets the next highest bound.
  [[nodiscard]] HRXDB_DEVICE std::uint32_t favourite(std::size_t index, float& runner_up) const {
    Leaders all{-kernels::kInfinity, -kernels::kInfinity};
    Key highest = 0;
#pragma unroll 8
    for (std::uint32_t band = lane_index() % kLanesPerSum; band < bands(); band += kLanesPerSum) {
      const Leaders own = leaders(index)[band];
      highest = larger(highest, kernels::make_key(own.first, band * kBandCentroids + place_of(own.first)));
      join(all, own);
    }
    runner_up = join_lanes(all).second;
    for (unsigned mask = 1; mask < kLanesPerSum; mask *= 2)
      highest = larger(highest, team_swap(highest, mask));
    return smaller(kernels::key_row(highest), job.query_count - 1);
  }

  // The whole team scores the other centroids that one row cannot rule out.
  [[nodiscard]] HRXDB_DEVICE Key contest(std::size_t index, BestSoFar lead) const {
    const unsigned turn = lane_index() / kLanesPerSum;
    const std::uint32_t scored = kernels::key_row(lead.best);
    for (std::uint32_t first_band = 0; first_band < bands(); first_band += kTeamLanes) {
      const std::uint32_t own = first_band + lane_index();
      std::uint32_t reached = team_ballot(own < bands() && bound_of(leaders(index)[own].first) >= lead.floor);
      while (reached != 0) {
        const std::uint32_t band = first_band + take_lowest(reached);
        const Leaders two = leaders(index)[band];
        const bool crowded = bound_of(two.second) >= lead.floor;
        const std::uint32_t begin = band * kBandCentroids + (crowded ? 0 : place_of(two.first));
        const std::uint32_t end = begin + (crowded ? kBandCentroids : begin == scored ? 0 : 1);
        for (std::uint32_t first = begin; first < end; first += kRowsAtOnce) {
          lead.best = larger(lead.best, rows.score(index, first + turn < end ? first + turn : kNoLabel));
        }
      }
    }
    return team_max(lead.best);
  }
};

template <typename Value>
__global__ void __launch_bounds__(kThreads, 3)
    pick_kernel(const GridPart part, const Assign job, const Value* values) {
  const PassRows<Value> rows{job, values};
  const CentroidPicker<Value> picker{job, rows};
  const std::size_t first = team_in_grid(part) * kRowsAtOnce;
  if (first >= job.range.size()) return;
  const OwnRow own = rows.own_row(first);
  const std::uint32_t index = own.index;

  // Prefetch the row, so that it arrives while the centroid with the highest bound is found.
  constexpr unsigned kLineValues = 128 / sizeof(Value);
  for (std::uint32_t i = lane_index() % kLanesPerSum * kLineValues;
       i < smaller(job.rows.pitch, 16 * kLineValues); i += kLanesPerSum * kLineValues)
    prefetch(rows.row(index) + i);

  float runner_up = 0;
  BestSoFar lead{rows.score(index, picker.favourite(index, runner_up))};
  lead.floor = kernels::merit_floor(job.metric, -kernels::key_value(lead.best), rows.squares(index));
  std::uint32_t open = team_ballot(own.speaks && own.usable && bound_of(runner_up) >= lead.floor);
  while (open != 0) {
    const unsigned lane = take_lowest(open);
    const Key best =
        picker.contest(team_read(index, lane), {team_read(lead.best, lane), team_read(lead.floor, lane)});
    if (lane == lane_index()) lead.best = best;
  }
  rows.settle(own, lead.best);
}

}  // namespace

void prepare_centroids(Queue queue, const Assign& job, bool rows_are_rounded, DeviceRowStats* row_stats) {
  static_assert(kQueryGroup % kThreads == 0);
  const std::uint32_t padded = job.bands * kBandCentroids;
  measure_rows(queue, job.centroids, {0, job.centroids.count}, row_stats);
  launch(centroid_coeffs_kernel, {padded / kThreads, kThreads}, queue, job, rows_are_rounded);
}

void prepare_points(Queue queue, const Assign& job) {
  launch_in_parts(points_kernel, {job.round().tiles, kTileRows}, queue, job);
}

void pick_centroids(Queue queue, const Assign& job) {
  const LaunchGrid grid{ceil_div(job.range.end - job.range.begin, kThreads / kLanesPerSum), kThreads};
  with_values(job.rows, [&]<typename Value>(const Value* values) {
    launch_in_parts(pick_kernel<Value>, grid, queue, job, values);
  });
}

}  // namespace hrxdb::gpu
