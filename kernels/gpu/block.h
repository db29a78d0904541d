// Selects and sorts distinct keys with one thread block. Every thread must make each call, with the same
// arguments.
//
// The keys may be in any memory, and their number is a run-time value, so one code serves every k.
#pragma once

#include "kernels/gpu/team.h"

namespace hrxdb::gpu {

inline constexpr unsigned kMaxBlockThreads = 1024;
inline constexpr unsigned kBinsPerThread = 2;
inline constexpr unsigned kKeysInFlight = 8;

// Up to this many keys are quicker to rank by counting than to select by digits.
inline constexpr unsigned kFewKeys = 160;

// A key with no row in it, which marks its slot as empty but keeps its value.
HRXDB_DEVICE Key spent(Key key) { return key >> 32 << 32; }
HRXDB_DEVICE bool is_spent(Key key) { return static_cast<std::uint32_t>(key) == 0; }

// The working memory of these functions. A kernel declares one as __shared__.
struct BlockScratch {
  union {
    std::uint32_t bins[kMaxBlockThreads * kBinsPerThread];
    Key few_keys[kFewKeys];
  };
  std::uint32_t team_totals[kMaxBlockThreads / kTeamLanes];
  Key low;
  Key high;
  std::uint32_t live;
  std::uint32_t bin;
  std::uint32_t above_bin;
  std::uint32_t in_bin;
  std::uint32_t kept;
};

// `count` slots that lie `stride` apart. An empty one holds 0, or a spent key.
struct KeySpan {
  const Key* keys;
  std::uint32_t count;
  std::uint32_t stride = 1;
};

// This thread's next keys from `first` on; 0 past the end.
HRXDB_DEVICE void load_keys(KeySpan span, std::uint32_t first, Key (&loaded)[kKeysInFlight]) {
#pragma unroll
  for (unsigned j = 0; j < kKeysInFlight; ++j) {
    const std::uint32_t i = first + j * blockDim.x + threadIdx.x;
    const Key key = i < span.count ? span.keys[i * span.stride] : 0;
    loaded[j] = is_spent(key) ? 0 : key;
  }
}

template <typename Visit>
HRXDB_DEVICE void for_each_key(KeySpan span, Visit visit) {
  for (std::uint32_t first = 0; first < span.count; first += kKeysInFlight * blockDim.x) {
    Key loaded[kKeysInFlight];
    load_keys(span, first, loaded);
#pragma unroll
    for (const Key key : loaded) {
      if (key != 0) visit(key);
    }
  }
}

// Sets scratch.low and scratch.high to the least and greatest key, and scratch.live to their number.
HRXDB_DEVICE void find_key_range(KeySpan keys, BlockScratch& scratch) {
  __syncthreads();
  if (threadIdx.x == 0) {
    scratch.low = ~Key{0};
    scratch.high = 0;
    scratch.live = 0;
  }
  Key low = ~Key{0};
  Key high = 0;
  std::uint32_t live = 0;
  for_each_key(keys, [&](Key key) {
    ++live;
    low = smaller(low, key);
    high = larger(high, key);
  });
  low = ~team_max(~low);
  high = team_max(high);
  live = team_sum(live);
  __syncthreads();
  if (lane_index() == 0 && live != 0) {
    atomicAdd(&scratch.live, live);
    atomicMin(&scratch.low, low);
    atomicMax(&scratch.high, high);
  }
  __syncthreads();
}

// The sum of `value` over the threads before this one.
HRXDB_DEVICE std::uint32_t sum_before(std::uint32_t value, BlockScratch& scratch) {
  const std::uint32_t sum = team_running_sum(value);
  if (lane_index() == kTeamLanes - 1) scratch.team_totals[team_index()] = sum;
  __syncthreads();
  return sum - value + team_sum(lane_index() < team_index() ? scratch.team_totals[lane_index()] : 0);
}

// Finds the bin that holds the rank-th key, where bin 0 has the best ones.
HRXDB_DEVICE void find_bin(std::uint32_t rank, BlockScratch& scratch) {
  const unsigned first = threadIdx.x * kBinsPerThread;
  std::uint32_t own = 0;
  for (unsigned j = 0; j < kBinsPerThread; ++j) own += scratch.bins[first + j];
  std::uint32_t above = sum_before(own, scratch);
  for (unsigned bin = first; bin < first + kBinsPerThread; ++bin) {
    const std::uint32_t in_bin = scratch.bins[bin];
    if (above < rank && rank <= above + in_bin) {
      scratch.bin = bin;
      scratch.above_bin = above;
      scratch.in_bin = in_bin;
    }
    above += in_bin;
  }
  __syncthreads();
}

// A cut that at least `rank` keys reach, and at most `excess` more; 1 if there are no more than that in all.
//
// This is radix selection with the digit laid over the range that the keys actually span, so that
// scores which share their leading bits, as the best ones do, still spread over all the bins.
HRXDB_DEVICE Key find_cut(KeySpan keys, std::uint32_t rank, std::uint32_t excess, BlockScratch& scratch) {
  find_key_range(keys, scratch);
  if (scratch.live <= rank + excess) return 1;
  Key high = scratch.high;
  Key span = high - scratch.low;
  const int digit_bits = __ffs(static_cast<int>(blockDim.x * kBinsPerThread)) - 1;
  while (true) {
    const int shift = larger(0, 64 - __clzll(static_cast<long long>(span | 1)) - digit_bits);
    for (unsigned j = 0; j < kBinsPerThread; ++j) scratch.bins[j * blockDim.x + threadIdx.x] = 0;
    __syncthreads();
    for_each_key(keys, [&](Key key) {
      if (key <= high && high - key <= span) atomicAdd(&scratch.bins[(high - key) >> shift], 1U);
    });
    __syncthreads();
    find_bin(rank, scratch);

    const Key skipped = Key{scratch.bin} << shift;
    high -= skipped;
    span = smaller(span - skipped, (Key{1} << shift) - 1);
    rank -= scratch.above_bin;
    if (scratch.in_bin - rank <= excess) return high - span;
  }
}

// Moves the keys that reach `cut`, which is above 0, to the front in any order, and returns their number.
HRXDB_DEVICE std::uint32_t keep_from(Key* keys, std::uint32_t count, Key cut, BlockScratch& scratch) {
  __syncthreads();
  if (threadIdx.x == 0) scratch.kept = 0;
  for (std::uint32_t first = 0; first < count; first += kKeysInFlight * blockDim.x) {
    Key loaded[kKeysInFlight];
    load_keys({keys, count}, first, loaded);
    __syncthreads();  // Writes land only on slots that have been read.
#pragma unroll
    for (unsigned j = 0; j < kKeysInFlight; ++j) {
      if (first + j * blockDim.x < count) team_append(loaded[j] >= cut, loaded[j], keys, &scratch.kept);
    }
  }
  __syncthreads();
  return scratch.kept;
}

HRXDB_DEVICE Key keep_best_of_few(Key* keys, std::uint32_t count, std::uint32_t k, BlockScratch& scratch) {
  __syncthreads();
  const Key own = threadIdx.x < count ? keys[threadIdx.x] : 0;
  if (own != 0) scratch.few_keys[threadIdx.x] = own;
  __syncthreads();
  if (own != 0) {
    std::uint32_t rank = 0;
    for (std::uint32_t i = 0; i < count; ++i) rank += scratch.few_keys[i] > own ? 1 : 0;
    if (rank < k) keys[rank] = own;
    if (rank == k - 1) scratch.low = own;
  }
  __syncthreads();
  return scratch.low;
}

// Moves the best k of at least k keys to the front, and returns the worst of them.
HRXDB_DEVICE Key keep_best(Key* keys, std::uint32_t count, std::uint32_t k, BlockScratch& scratch) {
  if (count <= smaller<unsigned>(kFewKeys, blockDim.x)) return keep_best_of_few(keys, count, k, scratch);
  if (count > k) keep_from(keys, count, find_cut({keys, count}, k, 0, scratch), scratch);
  find_key_range({keys, k}, scratch);
  return scratch.low;
}

// A bitonic sort, best first. Every comparison points the same way, so `count` need not be a power of two.
HRXDB_DEVICE void sort_keys(Key* keys, std::uint32_t count) {
  for (std::uint32_t half = 1; half < count; half *= 2) {
    for (std::uint32_t gap = half; gap > 0; gap /= 2) {
      __syncthreads();
      for (std::uint32_t pair = threadIdx.x;; pair += blockDim.x) {
        const std::uint32_t left = 2 * pair - (pair & (gap - 1));
        if (left >= count) break;
        const std::uint32_t right = left ^ (gap == half ? 2 * gap - 1 : gap);
        if (right >= count) continue;
        const Key a = keys[left];
        const Key b = keys[right];
        keys[left] = larger(a, b);
        keys[right] = smaller(a, b);
      }
    }
  }
  __syncthreads();
}

}  // namespace hrxdb::gpu
