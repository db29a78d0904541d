// One step of a scan's matrix product: the layout of its operands, and PlainTile, which multiplies on any
// chip.
#pragma once

#include <type_traits>

#include "kernels/gpu/codes.h"
#include "kernels/gpu/nominate.h"

namespace hrxdb::gpu {

inline constexpr unsigned kStepChunks = kStepBytes / kChunkBytes;
inline constexpr unsigned kFragmentsPerTeam = 2;  // Of 16 rows each.
inline constexpr unsigned kTeamRows = 16 * kFragmentsPerTeam;

// One step of some vectors in shared memory. Chunks are permuted within a vector, so that the same chunk of
// eight neighbouring vectors falls in eight different banks.
struct StagedVectors {
  uint4* chunks;

  [[nodiscard]] HRXDB_DEVICE uint4* at(unsigned vector, unsigned chunk) const {
    return chunks + vector * kStepChunks + (chunk ^ vector % kStepChunks);
  }
  // `vector` is a multiple of kStepChunks.
  [[nodiscard]] HRXDB_DEVICE StagedVectors from(unsigned vector) const {
    return {chunks + vector * kStepChunks};
  }
};

template <typename Code, unsigned kGroups>
using TeamFragments = Fragment<typename Code::Dot, kGroups>[kFragmentsPerTeam];

// A tile's multiply() adds a step to its Sums. After the last, the whole block calls fragments_of(), with
// the shared memory of that step's rows to work in. This is for the tiles whose sums are fragments all along.
struct SumsInFragments {
  template <typename Code, unsigned kGroups>
  using Sums = TeamFragments<Code, kGroups>;

  template <typename Fragments>
  static HRXDB_DEVICE Fragments& fragments_of(Fragments& sums, uint4* /*spare*/) {
    return sums;
  }
};

// Plain multiply-adds, blocked in registers: four rows against each query.
struct PlainTile : SumsInFragments {
  template <typename Code, unsigned kGroups>
  static HRXDB_DEVICE void multiply(StagedVectors rows, StagedVectors queries,
                                    TeamFragments<Code, kGroups>& fragments) {
#pragma unroll 1
    for (unsigned chunk = 0; chunk < kStepChunks; ++chunk) {
      typename Code::Values row_values[2 * kFragmentsPerTeam];
#pragma unroll
      for (unsigned row = 0; row < 2 * kFragmentsPerTeam; ++row) {
        row_values[row] = Code::unpack(*rows.at(8 * row + fragment_row(), chunk));
      }
      // Rows of packed bits seldom fill a step, so skip the chunks that are all zeros.
      if constexpr (std::is_same_v<Code, BitCode>) {
        std::uint32_t any = 0;
#pragma unroll
        for (const uint4& bits : row_values) any |= bits.x | bits.y | bits.z | bits.w;
        if (team_ballot(any != 0) == 0) continue;
      }
#pragma unroll
      for (unsigned query = 0; query < 2 * kGroups; ++query) {
        const auto values = Code::unpack(*queries.at(query / 2 * 8 + fragment_query() + query % 2, chunk));
#pragma unroll
        for (unsigned row = 0; row < 2 * kFragmentsPerTeam; ++row) {
          Code::add_products(values, row_values[row],
                             fragments[row / 2].dots[query / 2][row % 2 * 2 + query % 2]);
        }
      }
    }
  }
};

}  // namespace hrxdb::gpu
