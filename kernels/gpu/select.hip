// pick, merge and sort: the bookkeeping between scans. One block serves a query, except in long sorts.
//
// Exact   Only merge moves the floor, and only to what k exact scores justify. pick is a heuristic:
//         whatever it passes over stays a candidate until the floor rules it out or it is rescored.
// Limit   Latency for a few queries; for many, the bandwidth to read their candidates.
#include "kernels/gpu/block.h"
#include "kernels/gpu/each.h"
#include "kernels/gpu/long_lists.h"

namespace hrxdb::gpu {
namespace {

constexpr std::uint32_t kSampleKeys = 4096;
constexpr std::uint32_t kUntidyCandidates = 512;  // A shorter list is not worth clearing of its losers.
constexpr std::uint32_t kSharedSortKeys = 4096;

// A cut that the best k candidates reach, and a few more. A long list is judged by a sample, with three
// deviations to spare.
HRXDB_DEVICE Key promising_cut(const Key* candidates, std::uint32_t count, std::uint32_t k,
                               BlockScratch& scratch) {
  const std::uint32_t stride = larger(1U, smaller(count / kSampleKeys, count / 4 / k));
  const float share = static_cast<float>(k) / static_cast<float>(stride);
  const std::uint32_t rank = stride == 1 ? k : static_cast<std::uint32_t>(share + 3 * std::sqrt(share)) + 3;
  const std::uint32_t excess = rank / 8 + 4;
  if (count / stride <= rank + excess) return 1;
  return find_cut({candidates, count / stride, stride}, rank, excess, scratch);
}

__global__ void __launch_bounds__(kMaxBlockThreads) pick_kernel(const Search search) {
  __shared__ BlockScratch scratch;
  const std::uint32_t query = blockIdx.x;
  QueryState& state = search.states[query];
  const std::uint32_t count = state.candidates;

  // A list that is half full is rescored whole. That is how equal rows, which no floor separates, leave it.
  // Where an overflow abandons the query, most of a long list is still likely to fall under a later floor.
  const Key cut = count > search.candidate_slots / 2 && !search.abandons_overflows
                      ? 1
                      : promising_cut(search.candidates_of(query), smaller(count, search.candidate_slots),
                                      search.picks, scratch);
  __syncthreads();
  if (threadIdx.x != 0) return;
  state.cut = larger(state.cut, cut);
  if (count > search.candidate_slots && search.spills_overflows() && state.survivors != kAbandoned) {
    state.candidates = search.candidate_slots;
  } else if (count > search.candidate_slots && search.abandons_overflows) {
    state.candidates = 0;
    state.survivors = kAbandoned;
  } else if (count > search.candidate_slots) {
    state.candidates = state.carried;
    search.overflowed[atomicAdd(search.overflow_count, 1U)] = query;
  }
}

__global__ void __launch_bounds__(kMaxBlockThreads) merge_kernel(const Search search, Next next) {
  __shared__ BlockScratch scratch;
  const std::uint32_t query = blockIdx.x;
  QueryState state = search.states[query];

  if (state.hits >= search.k) {
    state.worst_hit = keep_best(search.hits_of(query), state.hits, search.k, scratch);
    state.hits = search.k;
  }
  if (next == Next::kFirstRound) {
    state.hits = state.candidates = 0;
    state.worst_hit -= state.worst_hit != 0 ? 1 : 0;  // So that the same row can be a hit again.
  }
  const float floor = search.floor_of(state);
  state.cut = kernels::lowest_key(floor);
  // For a few queries this one block would hold up the whole chip, so they wait until room is short.
  const std::uint32_t untidy =
      search.query_count <= kFewQueries ? UINT32_MAX : larger(kUntidyCandidates, 4 * search.k);
  if (next == Next::kRound && state.candidates > smaller(search.candidate_slots / 8, untidy)) {
    state.candidates = keep_from(search.candidates_of(query), state.candidates, state.cut, scratch);
  }
  state.carried = state.candidates;
  __syncthreads();
  if (threadIdx.x != 0) return;
  search.states[query] = state;
  search.query_coeffs[query].floor = floor;
  if (query == 0) *search.overflow_count = 0;
}

__global__ void __launch_bounds__(kMaxBlockThreads) shortlist_kernel(const Search search, Next next) {
  __shared__ BlockScratch scratch;
  const std::uint32_t query = blockIdx.x;
  const std::uint32_t count = search.states[query].candidates;
  const bool overflowed = count > search.candidate_slots;
  const Key worst =
      overflowed || count < search.k ? 0 : keep_best(search.candidates_of(query), count, search.k, scratch);
  __syncthreads();
  if (threadIdx.x != 0) return;
  search.states[query].candidates = overflowed || next == Next::kFirstRound ? 0 : smaller(count, search.k);
  if (worst != 0) search.query_coeffs[query].floor = kernels::key_value(worst);
  if (!overflowed) return;
  search.query_coeffs[query].floor = kernels::kNotANumber;
  search.states[query].survivors = kAbandoned;
}

// Turns a bound on zoom * merit into a bound on the merit, rounded up.
HRXDB_DEVICE float without_zoom(float bound, float zoom) {
  const float quotient = bound / zoom;
  return quotient * (quotient > 0 ? 1 + 0x1p-22F : 1 - 0x1p-22F) + 0x1p-126F;
}

__global__ void __launch_bounds__(kMaxBlockThreads) close_kernel(const Search search) {
  const std::uint32_t query = blockIdx.x;
  QueryState& state = search.states[query];
  for (std::uint32_t i = threadIdx.x; i < state.candidates; i += blockDim.x) {
    const Key key = search.candidates_of(query)[i];
    search.hits_of(query)[i] =
        kernels::make_key(without_zoom(kernels::key_value(key), state.zoom), kernels::key_row(key));
  }
  if (threadIdx.x == 0) state.hits = state.candidates;
}

HRXDB_SHARED Key* results_of(const Search& search, std::size_t query) {
  return search.results + query * (std::size_t{search.k} + 1);
}

// Leaves the query with k hits at most, writes the header of its results, and returns their number.
HRXDB_DEVICE std::uint32_t settle_hits(const Search& search, std::uint32_t query) {
  __shared__ BlockScratch scratch;
  QueryState state = search.states[query];
  if (state.survivors == kAbandoned) state.hits = 0;
  const std::uint32_t count = smaller(state.hits, search.k);
  if (state.hits > search.k) keep_best(search.hits_of(query), state.hits, search.k, scratch);
  const bool guessed_too_high = state.worst_hit != 0 && count < search.k;
  const ListHeader header{guessed_too_high ? kAbandoned : larger(count, state.survivors), state.rescored};
  if (threadIdx.x == 0) *results_of(search, query) = kernels::bits_as<Key>(header);
  return count;
}

__global__ void __launch_bounds__(kMaxBlockThreads) sort_kernel(const Search search) {
  const std::uint32_t query = blockIdx.x;
  Key* hits = search.hits_of(query);
  const std::uint32_t count = settle_hits(search, query);

  Key* sorted = hits;
  if (search.k <= kSharedSortKeys) {
    sorted = reinterpret_cast<Key*>(launch_shared);
    for (std::uint32_t i = threadIdx.x; i < count; i += blockDim.x) sorted[i] = hits[i];
  }
  sort_keys(sorted, count);

  Key* list = results_of(search, query) + 1;
  for (std::uint32_t i = threadIdx.x; i < search.k; i += blockDim.x) list[i] = i < count ? sorted[i] : 0;
}

// The host does not know how many hits there are, so a radix sort takes this many keys, padded with 0.
HRXDB_SHARED std::uint32_t padded_hits(const Search& search) { return smaller(search.k, search.hit_slots); }

__global__ void __launch_bounds__(kMaxBlockThreads) pad_kernel(const Search search) {
  const std::uint32_t query = blockIdx.x;
  for (std::uint32_t i = settle_hits(search, query) + threadIdx.x; i < padded_hits(search); i += blockDim.x)
    search.hits_of(query)[i] = 0;
}

__global__ void publish_kernel(const Search search, std::uint32_t query) {
  for_each_index(search.k, [&](std::uint32_t i) {
    results_of(search, query)[1 + i] = i < padded_hits(search) ? search.hits_of(query)[i] : 0;
  });
}

// A few queries have long lists and the chip to themselves; many have short ones and must share it.
LaunchGrid block_for_each_query(Queue queue, const Search& search, std::size_t shared_bytes = 0) {
  const bool few = search.query_count <= queue.processors || search.k > kSharedSortKeys;
  return {search.query_count, few ? kMaxBlockThreads : search.k > 256 ? 256U : 64U, shared_bytes};
}

}  // namespace

void pick_candidates(Queue queue, const Search& search) {
  launch(pick_kernel, block_for_each_query(queue, search), queue, search);
}

void merge_hits(Queue queue, const Search& search, Next next) {
  launch(merge_kernel, block_for_each_query(queue, search), queue, search, next);
}

void shortlist_candidates(Queue queue, const Search& search, Next next) {
  launch(shortlist_kernel, block_for_each_query(queue, search), queue, search, next);
}

void close_shortlists(Queue queue, const Search& search) {
  launch(close_kernel, block_for_each_query(queue, search), queue, search);
}

void sort_results(Queue queue, const Search& search) {
  const std::size_t shared_bytes = search.k <= kSharedSortKeys ? search.k * sizeof(Key) : 0;
  launch(sort_kernel, block_for_each_query(queue, search, shared_bytes), queue, search);
}

std::size_t long_list_scratch_bytes(const Search& search) {
  // Blocks sort their lists side by side, whereas radix sorts take turns.
  const bool pays = search.k > std::uint64_t{kSharedSortKeys} * search.query_count;
  return pays ? sort_scratch_bytes(padded_hits(search), kernels::Scalar::kU64) : 0;
}

void sort_long_results(Queue queue, const Search& search, void* scratch) {
  launch(pad_kernel, block_for_each_query(queue, search), queue, search);
  for (std::uint32_t query = 0; query < search.query_count; ++query) {
    Key* hits = search.hits_of(query);
    const Array keys{hits, kernels::Scalar::kU64, padded_hits(search)};
    sort(queue, {.keys = keys, .sorted_keys = hits, .descending = true}, scratch);
    launch(publish_kernel, grid_for(queue, search.k), queue, search, query);
  }
}

}  // namespace hrxdb::gpu
