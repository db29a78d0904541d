// Selects the best k scores in each row of a matrix. These host functions queue the kernels of top_k.hip.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

inline constexpr std::uint32_t kScoresPerLoad = 4;
inline constexpr std::uint32_t kMaxTopKThreads = 512;
inline constexpr std::uint32_t kMaxSharedSlots = 4096;

struct TopK {
  const float* scores = nullptr;
  std::uint32_t rows = 0;
  std::uint32_t width = 0;
  std::size_t pitch = 0;  // In floats. Fastest if pitch, width and scores are aligned to kScoresPerLoad.
  std::uint32_t k = 0;
  std::uint32_t threads = 0;  // For each row. A power of two, from 64 to kMaxTopKThreads.
  std::uint32_t slots = 0;    // The size of each row's buffer. It must exceed k, unless width <= k.
  Key* buffers = nullptr;     // rows x slots, if slots > kMaxSharedSlots.
  Key* best = nullptr;        // rows x k, best first, with 0 where a row has no more scores.
};

inline constexpr std::uint32_t kDefaultTopKThreads = 256;

// A larger buffer is pruned less often, but its threshold rises later and fewer blocks fit the chip.
inline std::uint64_t default_top_k_slots(std::uint64_t k) {
  return 2 * k > kMaxSharedSlots ? 2 * k : std::clamp<std::uint64_t>(3 * k, 1024, kMaxSharedSlots);
}

void select_top_k(Queue queue, const TopK& job);
// A baseline for benchmarks: loads every score and selects nothing. `sink` keeps the loads alive.
void read_scores(Queue queue, const TopK& job, std::uint32_t* sink);

}  // namespace hrxdb::gpu
