// The kernels that cast and count votes after a scan. The floors stay at the queries' score bounds, so one
// round takes all the rows, and no list of hits is made.
//
// Exact   A query whose candidates did not fit scores every row instead. Setting a bit has no order.
// Limit   The bandwidth of scattered reads. A row that has a family's vote is not scored for it again.
#include "kernels/gpu/block.h"
#include "kernels/gpu/exact_rows.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kThreads = 256;
constexpr unsigned kBlocksPerProcessor = 8;

__global__ void __launch_bounds__(kThreads) cast_kernel(const Search search, const VoteBuffers buffers,
                                                        std::uint32_t first_query, std::uint32_t parts) {
  const std::uint32_t query = blockIdx.x / parts;
  const QueryState& state = search.states[query];
  const Key family = Key{1} << buffers.families[first_query + query];
  const bool overflowed = state.candidates > search.candidate_slots;
  const std::uint32_t count = overflowed ? buffers.rows.end - buffers.rows.begin : state.candidates;

  for (std::uint32_t first = blockIdx.x % parts * kThreads + team_index() * kTeamLanes; first < count;
       first += parts * kThreads) {
    const std::uint32_t i = smaller(first + lane_index(), count - 1);
    const std::uint32_t row =
        overflowed ? buffers.rows.begin + i : kernels::key_row(search.candidates_of(query)[i]);
    const bool wanted = first + lane_index() < count && buffers.rows.has(row) &&
                        kernels::is_eligible(search.row_coeffs[row]) &&
                        (buffers.voted[row - buffers.rows.begin] & family) == 0;
    const float value =
        kernels::oriented(search.metric, exact_scores(search, query, search.doubles_of(query), wanted, row));
    if (state.band.admits(value)) atomicOr(&buffers.voted[row - buffers.rows.begin], family);
  }
}

// Each block takes a part of the rows. The first launch counts its winners, and the second writes them.
__global__ void __launch_bounds__(kThreads) count_kernel(const VoteBuffers buffers, bool writes) {
  __shared__ BlockScratch scratch;
  const std::uint32_t rows = buffers.rows.end - buffers.rows.begin;
  const std::uint32_t share = ceil_div(rows, gridDim.x * kThreads);
  const std::uint32_t begin = smaller((blockIdx.x * kThreads + threadIdx.x) * share, rows);
  const std::uint32_t end = smaller(begin + share, rows);
  const auto wins = [&](std::uint32_t i) { return count_ones(buffers.voted[i]) >= buffers.min_votes; };

  std::uint32_t own = 0;
  for (std::uint32_t i = begin; i < end; ++i) own += wins(i) ? 1 : 0;
  std::uint32_t earlier_parts = 0;
  for (std::uint32_t part = lane_index(); writes && part < blockIdx.x; part += kTeamLanes) {
    earlier_parts += buffers.part_counts[part];
  }
  std::uint32_t slot = team_sum(earlier_parts) + sum_before(own, scratch);

  const bool last = threadIdx.x == kThreads - 1;
  if (!writes) {
    if (last) buffers.part_counts[blockIdx.x] = slot + own;
    return;
  }
  for (std::uint32_t i = begin; i < end; ++i) {
    if (wins(i)) buffers.winners[slot++] = {buffers.rows.begin + i, buffers.voted[i]};
  }
  if (last && blockIdx.x == gridDim.x - 1) *buffers.winner_count = slot;
}

}  // namespace

void cast_votes(Queue queue, const Search& search, const VoteBuffers& buffers, std::uint32_t first_query) {
  // Any one query may have to score every row, so each gets blocks enough to keep memory busy.
  const std::uint32_t parts =
      smaller(larger(32U, kBlocksPerProcessor * queue.processors / search.query_count),
              ceil_div(buffers.rows.end - buffers.rows.begin, kThreads));
  launch(cast_kernel, {std::size_t{search.query_count} * parts, kThreads}, queue, search, buffers,
         first_query, parts);
}

void count_votes(Queue queue, const VoteBuffers& buffers) {
  const std::uint32_t parts = smaller(kVoteParts, ceil_div(buffers.rows.end - buffers.rows.begin, kThreads));
  for (const bool writes : {false, true}) launch(count_kernel, {parts, kThreads}, queue, buffers, writes);
}

}  // namespace hrxdb::gpu
