// cast and count: what follows a scan when queries vote. Floors stay where the bounds put them, so one round
// takes all the rows, and no hit is ever listed.
//
// Exact   A query whose candidates did not fit scores every row instead. Setting a bit has no order.
// Limit   The bandwidth of scattered reads. A row is spared a family's further queries once it has that vote.
#include "kernels/gpu/block.h"
#include "kernels/gpu/exact_rows.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kThreads = 256;
constexpr unsigned kBlocksPerProcessor = 8;

__global__ void __launch_bounds__(kThreads)
    cast_kernel(const Search search, const BallotBox box, std::uint32_t first_query, std::uint32_t parts) {
  const std::uint32_t query = blockIdx.x / parts;
  const QueryState& state = search.states[query];
  const Key family = Key{1} << box.families[first_query + query];
  const bool overflowed = state.candidates > search.candidate_slots;
  const std::uint32_t count = overflowed ? box.rows.end - box.rows.begin : state.candidates;

  for (std::uint32_t first = blockIdx.x % parts * kThreads + team_index() * kTeamLanes; first < count;
       first += parts * kThreads) {
    const std::uint32_t i = smaller(first + lane_index(), count - 1);
    const std::uint32_t row =
        overflowed ? box.rows.begin + i : kernels::key_row(search.candidates_of(query)[i]);
    const bool wanted = first + lane_index() < count && box.rows.has(row) &&
                        kernels::is_eligible(search.row_terms[row]) &&
                        (box.voted[row - box.rows.begin] & family) == 0;
    const float value = kernels::oriented(search.metric, exact_scores(search, query, wanted, row));
    if (state.band.admits(value)) atomicOr(&box.voted[row - box.rows.begin], family);
  }
}

// Each block takes a part of the rows. The first launch counts its winners, and the second writes them.
__global__ void __launch_bounds__(kThreads) count_kernel(const BallotBox box, bool writes) {
  __shared__ BlockScratch scratch;
  const std::uint32_t rows = box.rows.end - box.rows.begin;
  const std::uint32_t share = ceil_div(rows, gridDim.x * kThreads);
  const std::uint32_t begin = smaller((blockIdx.x * kThreads + threadIdx.x) * share, rows);
  const std::uint32_t end = smaller(begin + share, rows);
  const auto wins = [&](std::uint32_t i) { return count_ones(box.voted[i]) >= box.min_votes; };

  std::uint32_t own = 0;
  for (std::uint32_t i = begin; i < end; ++i) own += wins(i) ? 1 : 0;
  std::uint32_t earlier_parts = 0;
  for (std::uint32_t part = lane_index(); writes && part < blockIdx.x; part += kTeamLanes) {
    earlier_parts += box.part_counts[part];
  }
  std::uint32_t slot = team_sum(earlier_parts) + sum_before(own, scratch);

  const bool last = threadIdx.x == kThreads - 1;
  if (!writes) {
    if (last) box.part_counts[blockIdx.x] = slot + own;
    return;
  }
  for (std::uint32_t i = begin; i < end; ++i) {
    if (wins(i)) box.winners[slot++] = {box.rows.begin + i, box.voted[i]};
  }
  if (last && blockIdx.x == gridDim.x - 1) *box.winner_count = slot;
}

}  // namespace

void cast_votes(Queue queue, const Search& search, const BallotBox& box, std::uint32_t first_query) {
  // Any one query may have to score every row, so each gets blocks enough to keep memory busy.
  const std::uint32_t parts =
      smaller(larger(32U, kBlocksPerProcessor * queue.processors / search.query_count),
              ceil_div(box.rows.end - box.rows.begin, kThreads));
  launch(cast_kernel, {std::size_t{search.query_count} * parts, kThreads}, queue, search, box, first_query,
         parts);
}

void count_votes(Queue queue, const BallotBox& box) {
  const std::uint32_t parts = smaller(kBallotParts, ceil_div(box.rows.end - box.rows.begin, kThreads));
  for (const bool writes : {false, true}) launch(count_kernel, {parts, kThreads}, queue, box, writes);
}

}  // namespace hrxdb::gpu
