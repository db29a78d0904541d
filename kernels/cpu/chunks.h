// How the primitives share an array among threads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/thread_pool.h"
#include "kernels/contract/portable.h"

namespace hrxdb::kernels::cpu {

// A multiple of 64, so that no two chunks share a word of a mask.
inline constexpr std::uint64_t kChunkValues = 1 << 16;

struct ArrayChunk {
  std::size_t number;
  std::uint64_t begin;
  std::uint64_t end;
  unsigned thread;
};

inline std::size_t chunk_count(std::uint64_t size) { return ceil_div(size, kChunkValues); }

template <typename Work>
void for_each_chunk(Parallel& parallel, std::uint64_t size, Work work) {
  parallel.for_each(chunk_count(size), [&](std::size_t number, unsigned thread) {
    work(ArrayChunk{number, number * kChunkValues, std::min(size, (number + 1) * kChunkValues), thread});
  });
}

}  // namespace hrxdb::kernels::cpu
