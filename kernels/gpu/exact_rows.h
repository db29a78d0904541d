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

// The values of a vector that a lane takes at once.
template <typename Value>
HRXDB_DEVICE LaneValues<Value> part_of(const Value* vector, std::uint32_t part) {
  return reinterpret_cast<const LaneValues<Value>*>(vector)[part];
}

// A query's copy in shared memory. The chunks of a row's four lanes take turns, so that they use different
// banks.
struct SharedQuery {
  static constexpr unsigned kPartChunks = sizeof(LaneValues<double>) / kChunkBytes;

  static HRXDB_SHARED std::size_t bytes_for(std::uint32_t pitch) {
    return kernels::round_up(pitch, kernels::kPartialSums) * sizeof(double);
  }
  [[nodiscard]] HRXDB_DEVICE uint4* at(std::uint32_t part, unsigned chunk) const {
    return chunks + (part / kLanesPerSum * kPartChunks + chunk) * kLanesPerSum + part % kLanesPerSum;
  }

  uint4* chunks;
};

HRXDB_DEVICE LaneValues<double> part_of(SharedQuery query, std::uint32_t part) {
  LaneValues<double> values;
#pragma unroll
  for (unsigned chunk = 0; chunk < SharedQuery::kPartChunks; ++chunk) {
    const uint4 words = *query.at(part, chunk);
    values.at[2 * chunk] = kernels::bits_as<double>(std::uint64_t{words.y} << 32 | words.x);
    values.at[2 * chunk + 1] = kernels::bits_as<double>(std::uint64_t{words.w} << 32 | words.z);
  }
  return values;
}

// ExactSums::pair, in each of the row's lanes.
template <bool kEuclidean, typename Query, typename Value>
HRXDB_DEVICE double exact_pair_sum(Query query, const Value* row, std::uint32_t pitch) {
  constexpr unsigned kTurnLoads = 8 / sizeof(Value);
  constexpr unsigned kTurnParts = kTurnLoads * kLanesPerSum;
  const std::uint32_t parts = pitch / kSumsPerLane;
  const std::uint32_t whole_turns = parts / kTurnParts * kTurnParts;

  kernels::ExactSums sums[kSumsPerLane];
  const auto add = [&](std::uint32_t part, const LaneValues<Value>& values) {
    const auto query_values = part_of(query, part);
#pragma unroll
    for (unsigned i = 0; i < kSumsPerLane; ++i)
      kernels::accumulate(kEuclidean, widen(query_values.at[i]), widen(values.at[i]), sums[i]);
  };

  // A turn's loads all start in the turn before, and it has no branches. Otherwise the compiler leaves only
  // one of them in flight, which halves the speed.
  struct Turn {
    LaneValues<Value> loaded[kTurnLoads];
  };
  Turn next{};
  const auto load = [&](std::uint32_t first) {
#pragma unroll
    for (unsigned j = 0; j < kTurnLoads; ++j) {
      if (first < whole_turns) next.loaded[j] = part_of(row, first + j * kLanesPerSum);
    }
  };
  std::uint32_t first = lane_index() % kLanesPerSum;
  load(first);
#pragma unroll 1
  for (; first < whole_turns; first += kTurnParts) {
    const Turn turn = next;
    load(first + kTurnParts);
#pragma unroll
    for (unsigned j = 0; j < kTurnLoads; ++j) add(first + j * kLanesPerSum, turn.loaded[j]);
  }
  for (; first < parts; first += kLanesPerSum) add(first, part_of(row, first));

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
template <typename Query>
HRXDB_DEVICE float exact_scores(const Search& search, std::uint32_t query, Query doubles, bool wanted,
                                std::uint32_t row) {
  if (search.metric == Metric::kHamming)
    return wanted ? bit_distance(search, query, row) : kernels::kNotANumber;
  const std::uint32_t votes = team_ballot(wanted);
  const unsigned turn = votes_before(votes);
  kernels::ExactSums sums{0, wanted ? search.rows.squares[row] : 1};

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
