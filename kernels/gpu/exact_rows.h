// The exact score of scattered rows, eight at a time.
//
// Four lanes share a row and each keeps eight of its 32 partial sums, so a lane's load is a whole chunk.
// Rows and queries are padded with zeros, which change no sum. Σx² was summed once, by measure_rows.
#pragma once

#include "kernels/gpu/team.h"

namespace hrxdb::gpu {

inline constexpr unsigned kSumsPerLane = 8;
inline constexpr unsigned kLanesPerSum = kernels::kPartialSums / kSumsPerLane;
inline constexpr unsigned kRowsAtOnce = kTeamLanes / kLanesPerSum;

template <typename Value>
struct alignas(kChunkBytes) LaneValues {
  Value at[kSumsPerLane];
};

// ExactSums::pair, in each of the row's lanes.
template <bool kEuclidean, typename Query, typename Value>
HRXDB_DEVICE double exact_pair_sum(const Query* query, const Value* row, std::uint32_t pitch) {
  constexpr unsigned kLoadsInFlight = 12 / sizeof(Value);
  const auto* query_parts = reinterpret_cast<const LaneValues<Query>*>(query);
  const auto* row_parts = reinterpret_cast<const LaneValues<Value>*>(row);
  const std::uint32_t parts = pitch / kSumsPerLane;

  kernels::ExactSums sums[kSumsPerLane];
  for (std::uint32_t first = lane_index() % kLanesPerSum; first < parts;
       first += kLoadsInFlight * kLanesPerSum) {
    LaneValues<Value> loaded[kLoadsInFlight];
#pragma unroll
    for (unsigned j = 0; j < kLoadsInFlight; ++j)
      loaded[j] = row_parts[smaller(first + j * kLanesPerSum, parts - 1)];
#pragma unroll
    for (unsigned j = 0; j < kLoadsInFlight; ++j) {
      if (first + j * kLanesPerSum >= parts) break;
      const LaneValues<Query> query_part = query_parts[first + j * kLanesPerSum];
#pragma unroll
      for (unsigned i = 0; i < kSumsPerLane; ++i) {
        kernels::accumulate(kEuclidean, widen(query_part.at[i]), widen(loaded[j].at[i]), sums[i]);
      }
    }
  }

  // The folds by 16 and 8 are between lanes, and those by 4, 2 and 1 within each.
  double folded[kSumsPerLane];
#pragma unroll
  for (unsigned i = 0; i < kSumsPerLane; ++i) folded[i] = team_sum<kLanesPerSum>(sums[i].pair);
#pragma unroll
  for (unsigned half = kSumsPerLane / 2; half > 0; half /= 2) {
#pragma unroll
    for (unsigned i = 0; i < half; ++i) folded[i] += folded[i + half];
  }
  return folded[0];
}

// Prefetches the start of a row that will be scored soon. A long row keeps memory busy without more.
template <typename Value>
HRXDB_DEVICE void prefetch_row(const Value* row, std::uint32_t pitch) {
  constexpr unsigned kLineValues = 128 / sizeof(Value);
  for (unsigned i = 0; i < smaller(pitch, 12 * kLineValues); i += kLineValues) prefetch(row + i);
}

// The Hamming distance or, between the codes of a binary index, the tiered one. Each lane computes its own
// row's.
HRXDB_DEVICE float bit_distance(const Search& search, std::size_t query, std::size_t row) {
  const Rows& rows = search.rows;
  const auto* query_words =
      reinterpret_cast<const Key*>(search.query_codes + query * search.encoded.query_bytes);
  const auto* row_words = reinterpret_cast<const Key*>(rows.packed + row * rows.pitch);
  std::uint32_t differing = 0;
  std::int32_t forecast = 0;
  for (std::uint32_t begin = 0, end = 0; begin < rows.dims; begin = end) {
    end = rows.tiered ? kernels::tier_end(begin, rows.dims) : rows.dims;
    for (std::uint32_t word = begin / 8; 8 * word < end; ++word) {
      differing += count_ones(query_words[word] ^ row_words[word]);
    }
    if (end < rows.dims)
      forecast = larger(forecast, kernels::TierEstimate{end, rows.dims}.distance(differing));
  }
  return static_cast<float>(larger(forecast, static_cast<std::int32_t>(differing)));
}

// Each lane that wants it gets the score of its own row; the others get NaN. The query is the same in all,
// and `doubles` are its values or a copy of them.
HRXDB_DEVICE float exact_scores(const Search& search, std::uint32_t query, const double* doubles, bool wanted,
                                std::uint32_t row) {
  if (search.metric == Metric::kHamming)
    return wanted ? bit_distance(search, query, row) : kernels::kNotANumber;
  const std::uint32_t votes = team_ballot(wanted);
  const unsigned turn = votes_before(votes);
  kernels::ExactSums sums{0, wanted ? search.rows.squares[row] : 1};

  if (wanted)
    with_row(search.rows, row, [&](const auto* values) { prefetch_row(values, search.rows.pitch); });

  std::uint32_t waiting = votes;
  for (unsigned first_turn = 0; waiting != 0; first_turn += kRowsAtOnce) {
    unsigned owner = kTeamLanes;  // The lane whose row this lane helps to score.
    for (unsigned i = 0; i < kRowsAtOnce && waiting != 0; ++i) {
      const unsigned lane = take_lowest(waiting);
      if (i == lane_index() / kLanesPerSum) owner = lane;
    }
    const std::uint32_t pitch = owner < kTeamLanes ? search.rows.pitch : 0;
    const double pair = with_row(search.rows, team_read(row, owner % kTeamLanes), [&](const auto* values) {
      return kernels::is_euclidean(search.metric) ? exact_pair_sum<true>(doubles, values, pitch)
                                                  : exact_pair_sum<false>(doubles, values, pitch);
    });
    const double own_pair = team_read(pair, turn % kRowsAtOnce * kLanesPerSum);
    if (turn - first_turn < kRowsAtOnce) sums.pair = own_pair;
  }
  return wanted ? kernels::finish_score(search.metric, sums, search.states[query].squares)
                : kernels::kNotANumber;
}

}  // namespace hrxdb::gpu
