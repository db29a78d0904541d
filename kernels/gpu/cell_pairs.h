// One task of a join (cells.h): lists the pairs of a tile of members and a group of visitors that may be
// close.
//
// A join's codes are long, so the cache's bandwidth is its limit. A square product reads the least for each
// pair, but leaves no registers for running on into another tile, as cell_product.h does.
#pragma once

#include "kernels/gpu/cell_task.h"

namespace hrxdb::gpu {

struct JoinedRow {
  kernels::PairCoeffs coeffs;
  std::uint32_t row;
};

HRXDB_DEVICE JoinedRow joined_row(const PairScan& job, const EncodedRows& codes, std::uint32_t row,
                                  bool counts) {
  if (!counts) return {{}, row};
  return {kernels::pair_coeffs(job.metric, codes.sketch_rows[row], codes.code_length, job.distance), row};
}

// A lane notes its pairs as bits, so that the team can claim room for them all at once.
template <typename Fragments>
HRXDB_DEVICE void list_pairs(const PairScan& job, const Fragments& fragments, const JoinedRow* members,
                             const JoinedRow* visitors) {
  std::uint32_t close[kFragmentsPerTeam] = {};
  std::uint32_t count = 0;
#pragma unroll
  for (unsigned fragment = 0; fragment < kFragmentsPerTeam; ++fragment) {
#pragma unroll
    for (unsigned bit = 0; bit < kJoiningGroup / kTeamsAcross / 2; ++bit) {
      const bool passes = kernels::may_be_close(fragments[fragment].dots[bit / 4][bit % 4],
                                                members[member_of(fragment, bit % 4)].coeffs,
                                                visitors[visitor_of(bit / 4, bit % 4)].coeffs);
      close[fragment] |= (passes ? 1U : 0U) << bit;
    }
    count += __popc(close[fragment]);
  }
  if (team_ballot(count != 0) == 0) return;

  const std::uint32_t sum = team_running_sum(count);
  unsigned long long slot = 0;
  if (lane_index() == kTeamLanes - 1)
    slot = atomicAdd(job.candidate_count, static_cast<unsigned long long>(sum));
  slot = team_read(slot, kTeamLanes - 1) + sum - count;
#pragma unroll
  for (unsigned fragment = 0; fragment < kFragmentsPerTeam; ++fragment) {
    for (; close[fragment] != 0 && slot < job.slots; ++slot) {
      const unsigned bit = take_lowest(close[fragment]);
      job.candidates[slot] = {visitors[visitor_of(bit / 4, bit % 4)].row,
                              members[member_of(fragment, bit % 4)].row};
    }
  }
}

template <typename Tile>
using JoinProduct = TileProduct<Tile, Int8Code, kJoiningGroup>;

// The whole block calls this. The task has one tile.
template <typename Tile>
HRXDB_DEVICE void join_task(const PairScan& job, const CellTask& task) {
  using Product = JoinProduct<Tile>;
  static_assert(kJoiningGroup == kTileRows && kProductThreads == 2 * kTileRows);
  std::uint32_t members[MemberCopies::kPasses];
  std::uint32_t visitors[MemberCopies::kPasses];
#pragma unroll
  for (unsigned pass = 0; pass < MemberCopies::kPasses; ++pass) {
    members[pass] = task.member(MemberCopies::vector(pass));
    visitors[pass] = kernels::key_row(task.visitor(MemberCopies::vector(pass)));
  }

  const std::uint32_t chunks = job.members.codes.row_bytes / kChunkBytes;
  const auto stage = [&](StagedVectors rows, StagedVectors queries, std::uint32_t step) {
    MemberCopies::stage(
        rows, [&](unsigned pass) { return row_chunks(job.members.codes, members[pass]); }, chunks, step);
    MemberCopies::stage(
        queries, [&](unsigned pass) { return row_chunks(job.visitors.codes, visitors[pass]); }, chunks, step);
  };
  typename Product::Sums sums = {};
  Product::add(job.members.codes.query_bytes / kStepBytes, stage, sums);
  const auto& fragments = Tile::fragments_of(sums, launch_shared);

  // The stages are free now, so what the last step needs takes their place.
  auto* joined = reinterpret_cast<JoinedRow*>(launch_shared);
  const unsigned i = threadIdx.x % kTileRows;
  __syncthreads();
  joined[threadIdx.x] =
      threadIdx.x < kTileRows
          ? joined_row(job, job.members.codes, task.member(i), task.has_member(i))
          : joined_row(job, job.visitors.codes, kernels::key_row(task.visitor(i)), task.has_visitor(i));
  __syncthreads();
  list_pairs(job, fragments, joined + Product::team_row(), joined + kTileRows + Product::team_query());
  __syncthreads();
}

}  // namespace hrxdb::gpu
