// The kernels that read rows' own values: exact scores, and gather.
//
// Limit   The bandwidth of scattered reads, then the rate of conversion to FP64.
#include "kernels/gpu/block.h"
#include "kernels/gpu/exact_rows.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kThreads = 256;
constexpr unsigned kTeams = kThreads / kTeamLanes;
constexpr unsigned kResidentBlocks = 3;
constexpr std::uint32_t kLongRowValues = 768;
constexpr std::size_t kCopiedQueryBytesPerThread = 128;
constexpr std::uint32_t kPartsOfLongList = 4;
constexpr std::uint32_t kPartValues = 1 << 20;  // In the rows of the candidates that one block takes.

// Scores the row of each lane that wants it, and appends the keys that are within the query's bounds and beat
// `worst`. Returns how many it scored.
template <typename Query>
HRXDB_DEVICE std::uint32_t score_rows(const Search& search, std::uint32_t query, Query doubles, bool wanted,
                                      std::uint32_t row, Key worst, Key* keys, std::uint32_t* count) {
  const std::uint32_t votes = team_ballot(wanted);
  if (votes == 0) return 0;
  const kernels::ScoreBand band = search.states[query].band;
  const float value = kernels::oriented(search.metric, exact_scores(search, query, doubles, wanted, row));
  const Key key = kernels::make_key(value, row);
  team_append(band.admits(value) && search.range.has(row) && key > worst, key, keys, count);
  return static_cast<std::uint32_t>(__popc(votes));
}

// Adds up a number from each team, with one atomic on the total for the whole block.
HRXDB_DEVICE void tally(std::uint32_t& total, std::uint32_t rows) {
  __shared__ std::uint32_t team_rows[kTeams];
  __syncthreads();
  if (lane_index() == 0) team_rows[team_index()] = rows;
  __syncthreads();
  rows = team_sum(lane_index() < teams_in_block() ? team_rows[lane_index()] : 0);
  if (threadIdx.x == 0 && rows != 0) atomicAdd(&total, rows);
}

struct RescoreShape {
  std::uint32_t blocks_each;  // For each query. Those beyond `least_parts` work only on a long list.
  std::uint32_t least_parts;
  std::uint32_t part_candidates;
};

// The whole block calls this. With a copy it waits for the values once, and not at each step of a row.
template <bool kCopies>
HRXDB_DEVICE auto query_values(const Search& search, std::uint32_t query) {
  if constexpr (kCopies) {
    constexpr unsigned kChunks = SharedQuery::kPartChunks;
    const SharedQuery copy{launch_shared};
    const auto* chunks = reinterpret_cast<const uint4*>(search.doubles_of(query));
    for (std::uint32_t i = threadIdx.x; i < search.rows.pitch / kSumsPerLane * kChunks; i += blockDim.x)
      copy_async(copy.at(i / kChunks, i % kChunks), chunks + i, true);
    end_copy_stage();
    await_copy_stages<0>();
    __syncthreads();
    return copy;
  } else {
    return static_cast<const double*>(search.doubles_of(query));
  }
}

// Turns the candidates that reach the cut into hits, and leaves them spent.
template <bool kCopiesQuery>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    rescore_kernel(const Search search, const RescoreShape shape, bool last) {
  // Usually few candidates reach the cut, so each team collects them here until it has one for every lane.
  __shared__ std::uint32_t waiting_rows[kTeams][2 * kTeamLanes];
  std::uint32_t* rows = waiting_rows[team_index()];
  const std::uint32_t query = blockIdx.x / shape.blocks_each;
  QueryState& state = search.states[query];
  Key* candidates = search.candidates_of(query);
  const std::uint32_t count = state.candidates;
  const Key cut = state.cut;
  const Key worst = state.worst_hit;

  const std::uint32_t part = blockIdx.x % shape.blocks_each;
  const std::uint32_t parts =
      smaller(shape.blocks_each, larger(shape.least_parts, ceil_div(count, shape.part_candidates)));
  if (part >= parts || count == 0) return;

  const auto doubles = query_values<kCopiesQuery>(search, query);

  // A short list is spread over all the teams, so that none needs a second turn.
  const std::uint32_t teams = parts * teams_in_block();
  const std::uint32_t share = smaller(kTeamLanes, larger(kRowsAtOnce, ceil_div(count, teams)));
  std::uint32_t waiting = 0;
  std::uint32_t rescored = 0;
  std::uint32_t reached = 0;
  for (std::uint32_t first = (part * teams_in_block() + team_index()) * share;
       first < count || waiting != 0;) {
    for (; first < count && waiting < kTeamLanes; first += teams * share) {
      const std::uint32_t slot = first + lane_index();
      const Key key = lane_index() < share && slot < count ? candidates[slot] : 0;
      const bool chosen = key >= cut && !is_spent(key);
      const std::uint32_t votes = team_ballot(chosen);
      if (chosen) {
        candidates[slot] = spent(key);
        rows[waiting + votes_before(votes)] = kernels::key_row(key);
      }
      waiting += __popc(votes);
      reached += key >= cut ? 1 : 0;
    }
    const std::uint32_t taken = smaller(waiting, kTeamLanes);
    waiting -= taken;
    team_sync();
    const std::uint32_t row = lane_index() < taken ? rows[waiting + lane_index()] : 0;
    team_sync();
    rescored += score_rows(search, query, doubles, lane_index() < taken, row, worst, search.hits_of(query),
                           &state.hits);
  }
  tally(state.rescored, rescored);
  if (last) tally(state.survivors, team_sum(reached));
}

// Adds to a query's hits the best k of one part of the round, found by exact scores alone.
HRXDB_DEVICE void rescan_part(const Search& search, Round round, std::uint32_t query, std::uint32_t part) {
  constexpr unsigned kRowsPerTeam = kTileRows / kTeams;
  __shared__ BlockScratch scratch;
  __shared__ std::uint32_t count;
  QueryState& state = search.states[query];
  Key* keys = search.rescan_keys + std::size_t{blockIdx.x} * search.rescan_slots;
  Key worst = state.worst_hit;
  std::uint32_t held = 0;
  std::uint32_t rescored = 0;

  for (std::uint32_t index = part; index < round.tiles; index += search.rescan_parts) {
    __syncthreads();
    if (threadIdx.x == 0) count = held;
    __syncthreads();
    const std::uint32_t row = round.first_row(index) + team_index() * kRowsPerTeam + lane_index();
    const bool wanted = lane_index() < kRowsPerTeam && kernels::is_eligible(search.row_coeffs[row]);
    rescored += score_rows(search, query, search.doubles_of(query), wanted, row, worst, keys, &count);
    __syncthreads();
    held = count;
    const bool last = index + search.rescan_parts >= round.tiles;
    if (held > (last ? search.k : search.rescan_slots - kTileRows)) {
      worst = keep_best(keys, held, search.k, scratch);
      held = search.k;
    }
  }
  for (std::uint32_t first = 0; first < held; first += kThreads) {
    const std::uint32_t slot = first + threadIdx.x;
    team_append(slot < held, slot < held ? keys[slot] : 0, search.hits_of(query), &state.hits);
  }
  tally(state.rescored, rescored);
  tally(state.survivors, rescored);
}

// Ends at once unless some query's candidates overflowed.
__global__ void __launch_bounds__(kThreads) rescan_kernel(const Search search, const Round round) {
  const std::uint32_t jobs = *search.overflow_count * search.rescan_parts;
  for (std::uint32_t job = blockIdx.x; job < jobs; job += gridDim.x) {
    rescan_part(search, round, search.overflowed[job / search.rescan_parts], job % search.rescan_parts);
  }
}

// The score of each lane's pair, or NaN if it is not wanted. A team's pairs usually share one query.
HRXDB_DEVICE float score_pair(const Search& search, bool wanted, QueryRow pair) {
  float own_score = kernels::kNotANumber;
  for (std::uint32_t waiting = team_ballot(wanted); waiting != 0;) {
    const std::uint32_t query = team_read(pair.query, take_lowest(waiting));
    const bool own = wanted && pair.query == query;
    const float score = exact_scores(search, query, search.doubles_of(query), own, pair.row);
    if (own) own_score = score;
    waiting &= ~team_ballot(own);
  }
  return own_score;
}

__global__ void __launch_bounds__(kThreads) spills_kernel(const Search search) {
  const std::uint32_t count = smaller(*search.spills.count, search.spills.slots);
  for (std::size_t first = team_in_grid() * kTeamLanes; first < count;
       first += teams_in_grid() * kTeamLanes) {
    const Candidate own = search.spills.candidates[smaller<std::size_t>(first + lane_index(), count - 1)];
    const std::uint32_t row = kernels::key_row(own.key);
    QueryState& state = search.states[own.query];
    const bool wanted = first + lane_index() < count && own.key >= state.cut && state.survivors != kAbandoned;
    const float value = kernels::oriented(search.metric, score_pair(search, wanted, {own.query, row}));
    if (!wanted) continue;
    atomicAdd(&state.rescored, 1U);
    const Key key = kernels::make_key(value, row);
    if (!state.band.admits(value) || !search.range.has(row) || key <= state.worst_hit) continue;
    const std::uint32_t slot = atomicAdd(&state.hits, 1U);
    slot < search.hit_slots ? void(search.hits_of(own.query)[slot] = key)
                            : void(state.survivors = kAbandoned);
  }
}

__global__ void __launch_bounds__(kThreads)
    pairs_kernel(const Search search, const QueryRow* pairs, std::uint32_t count, float* scores) {
  const std::uint32_t element = blockIdx.x * kThreads + threadIdx.x;
  const QueryRow pair = pairs[smaller(element, count - 1)];
  const double squares = search.metric == Metric::kHamming ? 0 : search.rows.squares[pair.row];
  const bool has_score = kernels::is_cosine(search.metric) ? squares > 0 : squares >= 0;
  const float score = score_pair(search, element < count && has_score, pair);
  if (element < count) scores[element] = score;
}

__global__ void __launch_bounds__(kThreads)
    matrix_kernel(const Search search, std::uint64_t first, std::uint32_t count, float* scores) {
  const std::uint32_t element = blockIdx.x * kThreads + threadIdx.x;
  const QueryRow pair{static_cast<std::uint32_t>((first + element) / search.rows.count),
                      static_cast<std::uint32_t>((first + element) % search.rows.count)};
  const bool eligible = search.range.has(pair.row) && kernels::is_eligible(search.row_coeffs[pair.row]);
  const float score = score_pair(search, element < count && eligible, pair);
  if (element < count) scores[element] = score;
}

__global__ void __launch_bounds__(kThreads)
    gather_kernel(const GridPart part, const Rows rows, const std::uint64_t* wanted, std::uint32_t count,
                  float* gathered) {
  const std::size_t index = team_in_grid(part);
  if (index >= count) return;
  with_row(rows, wanted[index], [&](const auto* values) {
    for (std::uint32_t i = lane_index(); i < rows.dims; i += kTeamLanes) {
      gathered[index * rows.dims + i] = widen(values[i]);
    }
  });
}

__global__ void __launch_bounds__(kThreads)
    copy_kernel(const GridPart part, const Rows rows, const std::uint64_t* wanted, std::uint32_t count,
                uint4* copy) {
  const std::size_t index = team_in_grid(part);
  if (index >= count) return;
  with_row(rows, wanted[index], [&](const auto* values) {
    const std::uint32_t chunks = rows.pitch * sizeof *values / kChunkBytes;
    for (std::uint32_t i = lane_index(); i < chunks; i += kTeamLanes)
      copy[index * chunks + i] = reinterpret_cast<const uint4*>(values)[i];
  });
}

}  // namespace

void rescore_candidates(Queue queue, const Search& search, bool last) {
  // The grid fills the chip once. Many queries get small blocks, so that each team has rows enough. But with
  // many long rows to score, a processor's cache must hold the queries of all its blocks.
  const bool is_heavy = search.rows.pitch >= kLongRowValues && (last || search.picks >= kThreads / 2);
  const unsigned threads = search.query_count <= queue.processors || is_heavy ? kThreads : 2 * kTeamLanes;
  const std::uint32_t filling = kResidentBlocks * kThreads / threads * queue.processors / search.query_count;
  // Queries differ in their survivors. After a head or an index, some have a hundred times the usual number.
  const bool is_uneven = last && (is_heavy || search.abandons_overflows);
  const RescoreShape shape{larger(is_uneven ? kPartsOfLongList : 1, filling), larger(filling, 1U),
                           larger(kPartValues / search.rows.pitch, 1U)};
  const std::size_t query_bytes = SharedQuery::bytes_for(search.rows.pitch);
  const bool copies =
      search.metric != Metric::kHamming && query_bytes <= kCopiedQueryBytesPerThread * threads;
  launch(copies ? rescore_kernel<true> : rescore_kernel<false>,
         {std::size_t{search.query_count} * shape.blocks_each, threads, copies ? query_bytes : 0}, queue,
         search, shape, last);
}

void rescore_spills(Queue queue, const Search& search) {
  if (search.spills_overflows())
    launch(spills_kernel, {std::size_t{kResidentBlocks} * queue.processors, kThreads}, queue, search);
}

void rescan_overflowed(Queue queue, const Search& search, Round round) {
  if (search.abandons_overflows) return;
  // Nothing can have overflowed, as at least half of each list was free.
  if (round.tiles * kTileRows <= search.candidate_slots / 2) return;
  launch(rescan_kernel, {search.rescan_blocks, kThreads}, queue, search, round);
}

void score_matrix(Queue queue, const Search& search, std::uint64_t first, std::uint32_t count,
                  float* scores) {
  launch(matrix_kernel, {ceil_div(count, kThreads), kThreads}, queue, search, first, count, scores);
}

void score_pairs(Queue queue, const Search& search, const QueryRow* pairs, std::uint32_t count,
                 float* scores) {
  launch(pairs_kernel, {ceil_div(count, kThreads), kThreads}, queue, search, pairs, count, scores);
}

void gather_rows(Queue queue, const Rows& rows, const std::uint64_t* wanted, std::uint32_t count,
                 float* values) {
  launch_in_parts(gather_kernel, {ceil_div(count, kTeams), kThreads}, queue, rows, wanted, count, values);
}

void copy_rows(Queue queue, const Rows& rows, const std::uint64_t* wanted, std::uint32_t count, void* copy) {
  launch_in_parts(copy_kernel, {ceil_div(count, kTeams), kThreads}, queue, rows, wanted, count,
                  static_cast<uint4*>(copy));
}

}  // namespace hrxdb::gpu
