// Tracks how much of each GPU's memory the process holds, and enforces the budget of Gpu::set_budget().
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <set>

namespace hrxdb::gpu {

class GpuResident;

class MemoryTracker {
 public:
  // It lasts as long as the process.
  static MemoryTracker& of(int ordinal);

  explicit MemoryTracker(int ordinal) : ordinal_{ordinal} {}

  void set_budget(std::uint64_t bytes);
  // Counts an allocation, evicting idle corpora until it fits. If it cannot fit, throws OutOfMemory without
  // evicting any.
  void charge(std::uint64_t bytes);
  void refund(std::uint64_t bytes);

  // If there is a budget, keeps a corpus loaded after its last use. `loaded` owns the rows, and is in use
  // while any other pointer shares it. Rows of 8-bit values may be loaded twice: packed, and as FP16.
  void keep(std::shared_ptr<const void> loaded, const GpuResident& rows);
  // Lets go of the corpus that was kept longest ago, of those not in use. False if there is none.
  bool evict_one();

  [[nodiscard]] std::uint64_t used_bytes() const;
  // What could still be charged, if the device has so many bytes free.
  [[nodiscard]] std::uint64_t spare_bytes(std::uint64_t free_bytes) const;

 private:
  struct CachedCorpus {
    [[nodiscard]] bool is_idle() const { return loaded.use_count() == 1; }

    std::shared_ptr<const void> loaded;
    std::set<const GpuResident*> forms;
  };

  [[nodiscard]] std::uint64_t idle_bytes() const;
  void release(std::list<CachedCorpus>& corpora) const;

  int ordinal_;
  mutable std::mutex mutex_;
  std::uint64_t budget_bytes_ = UINT64_MAX;
  std::uint64_t used_bytes_ = 0;
  std::list<CachedCorpus> kept_;  // The most recently used is last.
};

enum class Memory { kDevice, kPinnedHost };

struct BlockKind {
  int ordinal = 0;
  Memory where = Memory::kDevice;
  std::size_t bytes = 0;

  auto operator<=>(const BlockKind&) const = default;
  // Gives the block back.
  void operator()(void* block) const;
};

using MemoryBlock = std::unique_ptr<void, BlockKind>;

// For the current device.
MemoryBlock allocate_block(Memory where, std::size_t bytes);

// See Backend::recycle_memory().
std::shared_ptr<void> recycle_blocks(int ordinal);
// Frees the device memory that recycle_blocks() has kept.
void release_recycled_blocks(int ordinal);

}  // namespace hrxdb::gpu
