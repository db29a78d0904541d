// The column primitives on the CPU. kernels/gpu/primitives.h has the same ones, with the same results.
//
// An output has room for as many values as the input's size, unless it says otherwise, and what lies past
// the input's length is then unspecified. A small array is done on the calling thread.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/thread_pool.h"
#include "kernels/contract/primitives.h"
#include "kernels/cpu/chunks.h"

namespace hrxdb::kernels::cpu {

// Sets bit i of the mask to passes(i). It writes mask_words(size) words, with 0 for the bits past the end.
template <typename Passes>
void mask_where(Parallel& parallel, std::uint64_t size, Passes passes, std::uint64_t* mask) {
  for_each_chunk(parallel, size, [&](ArrayChunk chunk) {
    for (std::uint64_t first = chunk.begin; first < chunk.end; first += 64) {
      const std::uint64_t count = std::min<std::uint64_t>(64, chunk.end - first);
      std::uint64_t word = 0;
      for (std::uint64_t i = 0; i < count; ++i) word |= std::uint64_t{passes(first + i)} << i;
      mask[first / 64] = word;
    }
  });
}

// The same, for a predicate from kernels/cpu/predicate.h.
void mask(Parallel& parallel, const Array& values, Predicate predicate, std::uint64_t* mask);

// Running sums of stored integers, which have their type and wrap around. They may replace the values.
void scan(Parallel& parallel, const Array& values, PrefixSum kind, void* sums);

// Copies the values that are in the mask, in order, and returns their number. `kept` needs room for only
// those. Of positions(), it makes a list of rows.
std::uint64_t compact(Parallel& parallel, const Array& values, const std::uint64_t* mask, void* kept);

// gathered[i] = values[places[i]], for 32-bit places. One past the values' length gives zero bits.
void gather(Parallel& parallel, const Array& values, const Array& places, void* gathered);

void sort(Parallel& parallel, const Sort& job);

// Finds the runs of equal values. There must be fewer than 2^32 values.
void run_length(Parallel& parallel, const Array& values, const RunOutputs& runs);

// Writes a count for each bin.
void histogram(Parallel& parallel, const Array& values, Bins bins, std::uint64_t* counts);

void reduce(Parallel& parallel, const Reduce& job);

void walsh_hadamard(Parallel& parallel, const WalshHadamard& job);

}  // namespace hrxdb::kernels::cpu
