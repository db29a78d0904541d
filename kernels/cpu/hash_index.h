// The hash index of kernels/contract/hash_index.h, built and probed on the CPU.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/contract/hash_index.h"

namespace hrxdb::kernels::cpu {

// Fills a table of a fixed capacity, which is of use only if nothing overflowed.
HashReport build_table(Parallel& parallel, std::span<const KeyBatch> batches, HashBuild build);

// Writes the earliest row of each key, or kNoRow for one that is null or absent. Returns how many it found.
std::uint64_t probe(Parallel& parallel, HashTable table, const KeyBatch& batch, std::uint64_t* rows);

// A row with a key that an earlier row has.
struct RepeatedKey {
  std::uint64_t key = 0;
  std::uint64_t row = 0;

  auto operator<=>(const RepeatedKey&) const = default;
};

// The rows of the batches that their finished table leaves out, in ascending order of key, then row.
std::vector<RepeatedKey> list_repeats(Parallel& parallel, HashTable table, std::span<const KeyBatch> batches);

}  // namespace hrxdb::kernels::cpu
