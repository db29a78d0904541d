// A block's matrix product of a tile of rows and a group of queries, which may each lie anywhere.
//
// Both stream through shared memory a step at a time. The eight teams split the rows four ways and the
// queries two ways. A vector's last step is filled with zeros, as what follows it in memory may be NaN.
#pragma once

#include "kernels/gpu/tile.h"

namespace hrxdb::gpu {

inline constexpr unsigned kProductThreads = 256;
inline constexpr unsigned kTeamsDown = kTileRows / kTeamRows;
inline constexpr unsigned kTeamsAcross = kProductThreads / kTeamLanes / kTeamsDown;

// The vectors of one side that this thread helps to copy: one in each kVectorsPerPass.
template <unsigned kVectors>
struct CopiedVectors {
  static constexpr unsigned kVectorsPerPass = kProductThreads / kStepChunks;
  static constexpr unsigned kPasses = kVectors / kVectorsPerPass;
  static_assert(kVectors % kVectorsPerPass == 0);

  static HRXDB_DEVICE unsigned vector(unsigned pass) {
    return pass * kVectorsPerPass + threadIdx.x / kStepChunks;
  }

  // Starts copying one step. start_of(pass) points to that pass's vector, which is `length` chunks long.
  template <typename StartOf>
  static HRXDB_DEVICE void stage(StagedVectors staged, const StartOf& start_of, std::uint32_t length,
                                 std::uint32_t step) {
    const unsigned chunk = threadIdx.x % kStepChunks;
    const std::uint32_t index = step * kStepChunks + chunk;
#pragma unroll
    for (unsigned pass = 0; pass < kPasses; ++pass)
      copy_async(staged.at(vector(pass), chunk), start_of(pass) + smaller(index, length - 1), index < length);
  }
};

template <typename Tile, typename Code, unsigned kQueries>
struct TileProduct {
  static constexpr unsigned kTeamQueries = kQueries / kTeamsAcross;
  static constexpr std::size_t kSharedBytes = std::size_t{kCopyStages} * (kTileRows + kQueries) * kStepBytes;
  using Sums = typename Tile::template Sums<Code, kTeamQueries / 8>;

  // Where this team's part starts.
  static HRXDB_DEVICE unsigned team_row() { return team_index() % kTeamsDown * kTeamRows; }
  static HRXDB_DEVICE unsigned team_query() { return team_index() / kTeamsDown * kTeamQueries; }

  // stage(rows, queries, step) starts copying a step of both sides.
  template <typename Stage>
  static HRXDB_DEVICE void add(std::uint32_t steps, const Stage& stage, Sums& sums) {
    const auto rows_of = [](std::uint32_t step) {
      return StagedVectors{launch_shared}.from(step % kCopyStages * (kTileRows + kQueries));
    };
    const auto fetch = [&](std::uint32_t step) {
      if (step < steps) stage(rows_of(step), rows_of(step).from(kTileRows), step);
      end_copy_stage();
    };
    for (std::uint32_t step = 0; step < kCopyStages - 1; ++step) fetch(step);
    for (std::uint32_t step = 0; step < steps; ++step) {
      await_copy_stages<kCopyStages - 2>();
      __syncthreads();  // This step has arrived, and the last one's stage is free.
      fetch(step + kCopyStages - 1);
      Tile::template multiply<Code, kTeamQueries / 8>(rows_of(step).from(team_row()),
                                                      rows_of(step).from(kTileRows + team_query()), sums);
    }
  }
};

}  // namespace hrxdb::gpu
