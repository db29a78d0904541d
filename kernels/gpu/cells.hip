// The kernels that run before and after the scan of cells; see cells.h.
#include "kernels/gpu/cells.h"

#include "kernels/gpu/block.h"
#include "kernels/gpu/exact_rows.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kThreads = 256;

// Without `writes`, it counts each cell's visitors. With it, it lists them and counts them again.
__global__ void __launch_bounds__(kThreads)
    probes_kernel(const GridPart part, const Probing probing, const CellVisits visits, bool writes) {
  const std::uint32_t ranks = probing.ranks.end - probing.ranks.begin;
  const std::size_t probe = std::size_t{part.block()} * kThreads + threadIdx.x;
  const auto query = static_cast<std::uint32_t>(probe / ranks);
  const std::uint32_t rank = probing.ranks.begin + probe % ranks;
  if (query >= probing.query_count) return;
  const Key nearest = probing.nearest_cells[std::size_t{query} * probing.probes_each + rank];
  if (nearest == 0) return;
  const std::uint32_t cell = kernels::key_row(nearest);
  const std::uint32_t place = atomicAdd(&visits.visitor_counts[cell], 1U);
  if (writes) visits.visitors[visits.visitor_starts[cell] + place] = spent(nearest) | ~query;
}

// One block sets starts[i] to the sum of size_of(j) for all j < i, up to and including i = count.
template <typename SizeOf>
HRXDB_DEVICE void add_up(std::uint32_t count, std::uint32_t* starts, const SizeOf& size_of) {
  __shared__ BlockScratch scratch;
  const std::uint32_t share = ceil_div(count, static_cast<std::uint32_t>(blockDim.x));
  const RowRun own{smaller(threadIdx.x * share, count), smaller((threadIdx.x + 1) * share, count)};
  std::uint32_t sum = 0;
  for (std::uint32_t i = own.begin; i < own.end; ++i) sum += size_of(i);
  __syncthreads();
  sum = sum_before(sum, scratch);
  for (std::uint32_t i = own.begin; i < own.end; ++i) {
    starts[i] = sum;
    sum += size_of(i);
  }
  if (threadIdx.x == blockDim.x - 1) starts[count] = sum;
}

HRXDB_DEVICE void number_tasks(const CellVisits& visits) {
  add_up(visits.cells, visits.task_starts, [&](std::uint32_t cell) {
    return visits.tasks_for(visits.members_of(cell).size(), visits.visitor_counts[cell]);
  });
}

__global__ void __launch_bounds__(kMaxBlockThreads) starts_kernel(const CellVisits visits) {
  add_up(visits.cells, visits.visitor_starts,
         [&](std::uint32_t cell) { return visits.visitor_counts[cell]; });
  number_tasks(visits);
  __syncthreads();
  for (std::uint32_t cell = threadIdx.x; cell < visits.cells; cell += blockDim.x)
    visits.visitor_counts[cell] = 0;
}

__global__ void __launch_bounds__(kThreads) adopt_kernel(const Search centroids, const CellVisits visits) {
  for (std::uint32_t cell = threadIdx.x; cell < visits.cells; cell += blockDim.x) {
    visits.visitor_starts[cell] = cell * centroids.candidate_slots;
    visits.visitor_counts[cell] = centroids.states[cell].candidates;
  }
  __syncthreads();
  number_tasks(visits);
}

// The whole team writes one ball's centre, and returns its coefficients.
template <typename Value>
HRXDB_DEVICE BoundCoeffs make_ball(const Balls& job, const Value* values, double shrink, const float* home,
                                   std::uint16_t* centre) {
  const std::uint32_t dims = job.rows.dims;
  const auto squares_of = [&](const auto& value_at) {
    double sum = 0;
    for (std::uint32_t i = lane_index(); i < dims; i += kTeamLanes)
      sum = std::fma(value_at(i), value_at(i), sum);
    return team_sum(sum);
  };
  const auto row_at = [&](std::uint32_t i) { return widen(values[i]) * shrink; };
  const kernels::VisitingBall ball = kernels::visiting_ball(
      job.metric, job.distance, squares_of([&](std::uint32_t i) { return row_at(i) - home[i]; }));
  const auto centre_at = [&](std::uint32_t i) { return ball.centre(row_at(i), home[i]); };
  const double norm = std::sqrt(squares_of(centre_at));
  const double factor = norm > 0 ? kScaledNorm / norm : 0;
  for (std::uint32_t i = lane_index(); i < job.rows.pitch; i += kTeamLanes)
    centre[i] = to_half(i < dims ? static_cast<float>(centre_at(i) * factor) : 0);

  BoundCoeffs coeffs = kernels::row_coeffs(Metric::kL2Squared, norm, norm / kScaledNorm / kScaledNorm,
                                           fp16_scan_error(dims, true));
  coeffs.bias += static_cast<float>(ball.radius_squares / 2);
  return coeffs;
}

// One team for each row, padding included.
__global__ void __launch_bounds__(kThreads) balls_kernel(const GridPart part, const Balls job) {
  const std::size_t row = team_in_grid(part);
  std::uint16_t* centre = job.centres + row * job.rows.pitch;
  BoundCoeffs coeffs;
  if (row < job.rows.count && job.labels[row] < job.centroid_count) {
    const double shrink = kernels::is_cosine(job.metric) ? 1 / std::sqrt(job.rows.squares[row]) : 1;
    const float* home = job.centroids + std::size_t{job.labels[row]} * job.rows.dims;
    coeffs = with_row(job.rows, row,
                      [&](const auto* values) { return make_ball(job, values, shrink, home, centre); });
  } else {
    for (std::uint32_t i = lane_index(); i < job.rows.pitch; i += kTeamLanes) centre[i] = 0;
  }
  if (lane_index() == 0) job.coeffs[row] = coeffs;
}

// Four lanes for each pair. The exact score is the same whichever row is taken for the query.
__global__ void __launch_bounds__(kThreads) found_kernel(const PairScan job, std::uint32_t count) {
  const std::uint32_t index = (blockIdx.x * kThreads + threadIdx.x) / kLanesPerSum;
  const QueryRow pair = job.candidates[smaller(index, count - 1)];
  const Rows& members = job.members.rows;
  const double sum = with_row(job.visitors.rows, pair.query, [&](const auto* visitor) {
    return with_row(members, pair.row, [&](const auto* member) {
      return kernels::is_euclidean(job.metric) ? exact_pair_sum<true>(visitor, member, members.pitch)
                                               : exact_pair_sum<false>(visitor, member, members.pitch);
    });
  });
  const float score = kernels::finish_score(job.metric, {sum, members.squares[pair.row]},
                                            job.visitors.rows.squares[pair.query]);
  const bool is_found = index < count && lane_index() % kLanesPerSum == 0 &&
                        job.band.admits(kernels::oriented(job.metric, score));
  const std::uint32_t slot = team_claim(is_found, job.found_count);
  if (is_found) job.found[slot] = {pair.query, pair.row, score};
}

}  // namespace

void list_visitors(Queue queue, const Probing& probing, const CellVisits& visits) {
  const std::size_t probes = std::size_t{probing.query_count} * (probing.ranks.end - probing.ranks.begin);
  const LaunchGrid grid{ceil_div<std::size_t>(probes, kThreads), kThreads};
  launch_in_parts(probes_kernel, grid, queue, probing, visits, false);
  launch(starts_kernel, {1, kMaxBlockThreads}, queue, visits);
  launch_in_parts(probes_kernel, grid, queue, probing, visits, true);
}

void make_balls(Queue queue, const Balls& balls) {
  const std::size_t blocks = kernels::round_up(balls.rows.count, kTileRows) / (kThreads / kTeamLanes);
  launch_in_parts(balls_kernel, {blocks, kThreads}, queue, balls);
}

void adopt_visitors(Queue queue, const Search& centroids, const CellVisits& visits) {
  launch(adopt_kernel, {1, kThreads}, queue, centroids, visits);
}

void score_found(Queue queue, const PairScan& job, std::uint32_t candidates) {
  launch(found_kernel, {ceil_div(candidates, kThreads / kLanesPerSum), kThreads}, queue, job, candidates);
}

}  // namespace hrxdb::gpu
