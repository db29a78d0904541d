// Builds and probes the hash index on all threads, prefetching each key's slot.
#include "kernels/cpu/hash_index.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "kernels/cpu/chunks.h"

namespace hrxdb::kernels::cpu {
namespace {

constexpr std::uint64_t kKeysAhead = 16;

std::uint64_t lower(std::uint64_t* address, std::uint64_t value) {
  const std::atomic_ref word{*address};
  std::uint64_t held = word.load(std::memory_order_relaxed);
  while (held > value && !word.compare_exchange_weak(held, value, std::memory_order_relaxed)) {
  }
  return held;
}

// Calls visit(i) for the keys of a chunk, each with its home slot already on the way to the cache.
template <typename Visit>
void for_each_key(HashTable table, const Array& keys, ArrayChunk chunk, Visit visit) {
  for (std::uint64_t i = chunk.begin; i < chunk.end; ++i) {
    if (i + kKeysAhead < chunk.end) {
      const HashSlot* home = table.slots + table.home(table.hash(keys.integer(i + kKeysAhead)));
      __builtin_prefetch(home);
      __builtin_prefetch(home + 2);
    }
    visit(i);
  }
}

void add(HashReport& sum, const HashReport& part) {
  sum.unique += part.unique;
  sum.duplicate += part.duplicate;
  sum.overflow += part.overflow;
  sum.invalid += part.invalid;
  sum.total_probes += part.total_probes;
  sum.longest_probe = std::max(sum.longest_probe, part.longest_probe);
}

}  // namespace

HashReport build_table(Parallel& parallel, std::span<const KeyBatch> batches, HashBuild build) {
  for_each_chunk(parallel, slot_count(build.capacity), [&](ArrayChunk chunk) {
    std::fill(build.slots + chunk.begin, build.slots + chunk.end, HashSlot{});
  });
  for (const KeyBatch& batch : batches) {
    for_each_chunk(parallel, batch.keys.length(), [&](ArrayChunk chunk) {
      for_each_key(build.table(), batch.keys, chunk, [&](std::uint64_t i) { build.place(batch, i, lower); });
    });
  }
  HashReport report;
  std::mutex mutex;
  for (const KeyBatch& batch : batches) {
    for_each_chunk(parallel, batch.keys.length(), [&](ArrayChunk chunk) {
      HashReport own;
      for_each_key(build.table(), batch.keys, chunk,
                   [&](std::uint64_t i) { build.assign(batch, i, lower, own); });
      const std::lock_guard lock{mutex};
      add(report, own);
    });
  }
  return report;
}

std::uint64_t probe(Parallel& parallel, HashTable table, const KeyBatch& batch, std::uint64_t* rows) {
  std::atomic<std::uint64_t> matches = 0;
  for_each_chunk(parallel, batch.keys.length(), [&](ArrayChunk chunk) {
    std::uint64_t own = 0;
    for_each_key(table, batch.keys, chunk, [&](std::uint64_t i) {
      rows[i] = batch.is_null(i) ? kNoRow : table.find(batch.keys.integer(i));
      own += rows[i] != kNoRow ? 1 : 0;
    });
    matches += own;
  });
  return matches;
}

std::vector<RepeatedKey> list_repeats(Parallel& parallel, HashTable table,
                                      std::span<const KeyBatch> batches) {
  std::vector<std::vector<RepeatedKey>> found(parallel.size());
  for (const KeyBatch& batch : batches) {
    for_each_chunk(parallel, batch.keys.length(), [&](ArrayChunk chunk) {
      for_each_key(table, batch.keys, chunk, [&](std::uint64_t i) {
        const RepeatedKey pair{batch.keys.integer(i), batch.first_row + i};
        if (!batch.is_null(i) && table.find(pair.key) != pair.row) found[chunk.thread].push_back(pair);
      });
    });
  }
  std::vector<RepeatedKey> repeats;
  for (const auto& own : found) repeats.insert(repeats.end(), own.begin(), own.end());
  std::ranges::sort(repeats);
  return repeats;
}

}  // namespace hrxdb::kernels::cpu
