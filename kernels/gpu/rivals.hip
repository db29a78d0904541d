// The kernels that run before and after a scan for rival centroids; see rivals.h.
//
// Exact   A centroid goes unscored only if its bound is under the row's exact score with its own centroid.
// Limit   Reading each row once for its floor, and once more for each rival.
#include "kernels/gpu/rivals.h"

#include "kernels/gpu/pass_rows.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kThreads = 256;

// One thread for each centroid. Its floor and weight are those that rival_coeffs() assumes.
__global__ void __launch_bounds__(kThreads) reset_kernel(const Search search) {
  const std::uint32_t centroid = blockIdx.x * kThreads + threadIdx.x;
  if (centroid >= search.query_count) return;
  QueryState& state = search.states[centroid];
  QueryCoeffs& coeffs = search.query_coeffs[centroid];
  if (kernels::is_cosine(search.metric)) {
    coeffs = {0, state.zoom, coeffs.along};
  } else {
    coeffs.floor = kernels::merit_floor(search.metric, 0, state.squares, state.zoom);
  }
  state.candidates = 0;
  if (centroid == 0) *search.spills.count = 0;
}

// The grid covers the padding too.
template <typename Value>
__global__ void __launch_bounds__(kThreads, 3)
    floors_kernel(const GridPart part, const Rivals rivals, const Value* values) {
  const Assign& job = rivals.job;
  const PassRows<Value> rows{job, values};
  const std::size_t first = team_in_grid(part) * kRowsAtOnce;
  if (lane_index() < kRowsAtOnce && first + lane_index() >= job.range.size())
    rivals.row_coeffs[first + lane_index()] = {};

  const OwnRow own = rows.own_row(first);
  const Key best = rows.score(own.index, job.labels[own.index]);
  if (!own.speaks) return;
  const EncodedRows& head = rivals.search.encoded;
  const BoundCoeffs coeffs =
      kernels::sketch_coeffs(job.metric, head.sketch_rows[own.index], kernels::query_step(head.code_length));
  rivals.row_coeffs[own.index] =
      own.usable ? kernels::rival_coeffs(job.metric, coeffs, -kernels::key_value(best)) : BoundCoeffs{};
  rivals.best[own.index] = best;
}

// One thread for each slot of each centroid. A team's slots all belong to one.
__global__ void __launch_bounds__(kThreads) collect_kernel(const GridPart part, const Rivals rivals) {
  const Search& search = rivals.search;
  const std::size_t element = std::size_t{part.block()} * kThreads + threadIdx.x;
  const auto centroid = static_cast<std::uint32_t>(element / search.candidate_slots);
  if (centroid >= search.query_count) return;
  const bool is_filled = element % search.candidate_slots < search.states[centroid].candidates;
  const Key key = is_filled ? search.candidates[element] : 0;
  const bool is_rival = is_filled && rivals.job.labels[kernels::key_row(key)] != centroid;
  const std::uint32_t slot = team_claim(is_rival, search.spills.count);
  if (is_rival && slot < search.spills.slots) search.spills.candidates[slot] = {key, centroid};
}

template <typename Value>
__global__ void __launch_bounds__(kThreads, 3)
    contest_kernel(const Rivals rivals, const Value* values, std::uint32_t count) {
  const std::uint32_t index = (blockIdx.x * kThreads + threadIdx.x) / kLanesPerSum;
  const Candidate rival = rivals.search.spills.candidates[smaller(index, count - 1)];
  const std::uint32_t row = kernels::key_row(rival.key);
  const Key key = PassRows<Value>{rivals.job, values}.score(row, rival.query);
  if (lane_index() % kLanesPerSum == 0) atomicMax(&rivals.best[row], key);
}

template <typename Value>
__global__ void __launch_bounds__(kThreads)
    settle_kernel(const GridPart part, const Rivals rivals, const Value* values) {
  const PassRows<Value> rows{rivals.job, values};
  const OwnRow own = rows.own_row(team_in_grid(part) * kRowsAtOnce);
  rows.settle(own, rivals.best[own.index]);
}

LaunchGrid four_lanes_each(std::uint32_t count) {
  return {ceil_div(count, kThreads / kLanesPerSum), kThreads};
}

}  // namespace

void find_floors(Queue queue, const Rivals& rivals) {
  launch(reset_kernel, {ceil_div(rivals.search.query_count, kThreads), kThreads}, queue, rivals.search);
  const LaunchGrid grid = four_lanes_each(kernels::round_up(rivals.job.range.size(), kTileRows));
  with_values(rivals.job.rows, [&]<typename Value>(const Value* values) {
    launch_in_parts(floors_kernel<Value>, grid, queue, rivals, values);
  });
}

void collect_rivals(Queue queue, const Rivals& rivals) {
  const std::size_t slots = std::size_t{rivals.search.query_count} * rivals.search.candidate_slots;
  launch_in_parts(collect_kernel, {ceil_div<std::size_t>(slots, kThreads), kThreads}, queue, rivals);
}

void settle_rivals(Queue queue, const Rivals& rivals, std::uint32_t count) {
  with_values(rivals.job.rows, [&]<typename Value>(const Value* values) {
    if (count != 0) launch(contest_kernel<Value>, four_lanes_each(count), queue, rivals, values, count);
    launch_in_parts(settle_kernel<Value>, four_lanes_each(rivals.job.range.size()), queue, rivals, values);
  });
}

}  // namespace hrxdb::gpu
