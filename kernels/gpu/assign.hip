// What comes before and after the scan that assigns rows to centroids; see assign.h.
//
// Work    In settle, a team owns a row, with a lane for each partial sum of the exact score.
// Exact   A centroid goes unscored only if its bound, or a higher one of its band, is under the floor.
// Limit   Reading the rows once, and in early rounds the atomics of the rows that change cluster.
#include "kernels/contract/clustering.h"
#include "kernels/gpu/leaders.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kThreads = 256;
constexpr std::uint32_t kNoLabel = UINT32_MAX;

// Leaders have no room for infinite bounds.
__global__ void __launch_bounds__(kThreads) finite_terms_kernel(RowTerms* terms) {
  float& slack = terms[blockIdx.x * kThreads + threadIdx.x].slack;
  slack = fminf(fmaxf(slack, -kernels::kLargestFloat), kernels::kLargestFloat);
}

// The centroids' terms allow for rounding a query to its image. That covers the rounding of `factor`, as a
// row that needs one is not rounded at all.
__global__ void __launch_bounds__(kTileRows) points_kernel(const Assign job) {
  const std::uint32_t index = blockIdx.x * kTileRows + threadIdx.x;
  const std::uint32_t row = job.range.begin + index;
  const double squares = row < job.range.end ? job.rows.squares[row] : 0;
  PointTerms point{.factor = 1, .weight = kernels::query_weight(job.metric, squares)};
  if (job.rows.wide == nullptr) {
    const double factor = kImageNorm / kernels::query_length(squares);
    point.factor = static_cast<float>(factor);
    if (kFlushesSubnormals)
      point.lift = static_cast<float>(2 * fp16_flush_error(job.rows.dims) * kImageNorm * factor);
  }
  job.points[index] = point;
}

// One team's row.
template <typename Value>
struct Point {
  const Assign& job;
  const Value* values;
  double squares;

  [[nodiscard]] HRXDB_DEVICE Key score(std::uint32_t centroid) const {
    const float* other = job.centroids.wide + std::size_t{centroid} * job.centroids.pitch;
    const bool euclidean = kernels::is_euclidean(job.metric);
    kernels::ExactSums sums;
#pragma unroll 8
    for (std::uint32_t i = lane_index(); i < job.rows.dims; i += kTeamLanes) {
      kernels::accumulate(euclidean, widen(values[i]), other[i], sums);
    }
    const kernels::ExactSums totals{team_sum(sums.pair), job.centroids.squares[centroid]};
    return kernels::make_key(-kernels::finish_score(job.metric, totals, squares), centroid);
  }

  [[nodiscard]] HRXDB_DEVICE Key nearest(const Leaders* leaders) const {
    const std::uint32_t bands = ceil_div(job.query_count, kBandCentroids);
    Key highest = 0;
    for (std::uint32_t band = lane_index(); band < bands; band += kTeamLanes) {
      const float first = leaders[band].first;
      highest = larger(highest, kernels::make_key(first, band * kBandCentroids + place_of(first)));
    }
    const std::uint32_t favourite = smaller(kernels::key_row(team_max(highest)), job.query_count - 1);
    Key best = score(favourite);
    const float floor = kernels::merit_floor(job.metric, -kernels::key_value(best), squares);

    for (std::uint32_t first_band = 0; first_band < bands; first_band += kTeamLanes) {
      const std::uint32_t own = first_band + lane_index();
      std::uint32_t reached = team_ballot(own < bands && bound_of(leaders[own].first) >= floor);
      while (reached != 0) {
        const std::uint32_t band = first_band + take_lowest(reached);
        const bool crowded = bound_of(leaders[band].second) >= floor;
        const std::uint32_t begin = band * kBandCentroids + (crowded ? 0 : place_of(leaders[band].first));
        const std::uint32_t end = smaller(begin + (crowded ? kBandCentroids : 1), job.query_count);
        for (std::uint32_t centroid = begin; centroid < end; ++centroid) {
          if (centroid != favourite) best = larger(best, score(centroid));
        }
      }
    }
    return best;
  }

  HRXDB_DEVICE void add_to(std::uint32_t cluster, std::int64_t sign) const {
    const double factor = kernels::fixed_point_factor(job.metric, job.scale, squares);
    unsigned long long* sums = job.sums + cluster * (std::size_t{job.rows.dims} + 1);
    for (std::uint32_t i = lane_index(); i <= job.rows.dims; i += kTeamLanes) {
      const std::int64_t term = i < job.rows.dims ? kernels::to_fixed_point(widen(values[i]), factor) : 1;
      if (term != 0) atomicAdd(&sums[i], static_cast<unsigned long long>(sign * term));
    }
  }

  HRXDB_DEVICE void settle(std::size_t index) const {
    const std::uint32_t old_label = job.labels[index];
    const Key best = nearest(job.leaders + index * job.bands);
    const std::uint32_t label = kernels::key_row(best);
    if (job.sums != nullptr && label != old_label) {
      if (old_label != kNoLabel) add_to(old_label, -1);
      add_to(label, 1);
    }
    if (lane_index() != 0) return;
    job.labels[index] = label;
    job.scores[index] = -kernels::key_value(best);
  }
};

template <typename Value>
__global__ void __launch_bounds__(kThreads) settle_kernel(const Assign job, const Value* rows) {
  const std::size_t index = team_in_grid();
  const std::size_t row = job.range.begin + index;
  if (row >= job.range.end) return;
  const double squares = job.rows.squares[row];
  if (kernels::has_score(job.metric, squares)) {
    Point<Value>{job, rows + row * job.rows.pitch, squares}.settle(index);
  } else if (lane_index() == 0) {
    job.labels[index] = kNoLabel;
    job.scores[index] = 0;
  }
}

}  // namespace

void prepare_centroids(Queue queue, const Assign& job, OddRows* odd) {
  static_assert(kQueryGroup % kThreads == 0);
  const std::uint32_t padded = job.bands * kBandCentroids;
  measure_rows(queue, job.centroids, {0, job.centroids.count}, odd);
  make_row_terms(queue, {.rows = job.centroids, .metric = job.metric}, {0, padded}, {}, job.centroid_terms);
  launch(finite_terms_kernel, {padded / kThreads, kThreads}, queue.stream, job.centroid_terms);
}

void prepare_points(Queue queue, const Assign& job) {
  launch(points_kernel, {job.round().tiles, kTileRows}, queue.stream, job);
}

void settle_rows(Queue queue, const Assign& job) {
  const Grid grid{ceil_div(job.range.end - job.range.begin, kThreads / kTeamLanes), kThreads};
  if (job.rows.wide != nullptr) {
    launch(settle_kernel<float>, grid, queue.stream, job, job.rows.wide);
  } else {
    launch(settle_kernel<std::uint16_t>, grid, queue.stream, job, job.rows.halves);
  }
}

}  // namespace hrxdb::gpu
