// Counts each GPU's allocations against its budget, evicts idle corpora, and keeps freed blocks for reuse.
// Destroying a corpus calls refund(), which takes the mutex, so none is destroyed while the mutex is held.
#include "backend/gpu/memory_tracker.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "backend/engine.h"
#include "backend/gpu/resident.h"
#include "backend/gpu/resources.h"

namespace hrxdb::gpu {

MemoryTracker& MemoryTracker::of(int ordinal) {
  static std::mutex mutex;
  static auto& trackers = *new std::map<int, MemoryTracker>;  // A buffer may outlive static objects.
  const std::lock_guard lock{mutex};
  return trackers.try_emplace(ordinal, ordinal).first->second;
}

void MemoryTracker::set_budget(std::uint64_t bytes) {
  decltype(kept_) released;
  {
    const std::lock_guard lock{mutex_};
    budget_bytes_ = bytes != 0 ? bytes : UINT64_MAX;
    if (bytes == 0) released.swap(kept_);
  }
  release(released);
  while (used_bytes() > bytes && evict_one()) {
  }
}

void MemoryTracker::charge(std::uint64_t bytes) {
  for (;; evict_one()) {
    const std::lock_guard lock{mutex_};
    if (bytes <= budget_bytes_ - std::min(budget_bytes_, used_bytes_)) {
      used_bytes_ += bytes;
      return;
    }
    const std::uint64_t busy_bytes = used_bytes_ - std::min(used_bytes_, idle_bytes());
    if (bytes > budget_bytes_ - std::min(budget_bytes_, busy_bytes)) {
      throw backend::OutOfMemory(
          fmt::format("{}: cannot allocate {} bytes, as {} of the budget's {} are in use", kBackendName,
                      bytes, busy_bytes, budget_bytes_),
          "raise the budget, or let go of a corpus or a searcher");
    }
  }
}

void MemoryTracker::refund(std::uint64_t bytes) {
  const std::lock_guard lock{mutex_};
  used_bytes_ -= bytes;
}

void MemoryTracker::keep(std::shared_ptr<const void> loaded, const GpuResident& rows) {
  const std::lock_guard lock{mutex_};
  if (budget_bytes_ == UINT64_MAX) return;
  const auto known = std::ranges::find(kept_, loaded, &CachedCorpus::loaded);
  if (known != kept_.end()) {
    kept_.splice(kept_.end(), kept_, known);
  } else {
    kept_.push_back({std::move(loaded)});
  }
  kept_.back().forms.insert(&rows);
}

bool MemoryTracker::evict_one() {
  decltype(kept_) released;
  {
    const std::lock_guard lock{mutex_};
    const auto oldest = std::ranges::find_if(kept_, &CachedCorpus::is_idle);
    if (oldest == kept_.end()) return false;
    released.splice(released.end(), kept_, oldest);
  }
  release(released);
  return true;
}

// Destroys the corpora and frees their memory. While another corpus is searched in windows, the blocks would
// otherwise be cached for it, and still count against the budget.
void MemoryTracker::release(std::list<CachedCorpus>& corpora) const {
  corpora.clear();
  release_recycled_blocks(ordinal_);
}

std::uint64_t MemoryTracker::used_bytes() const {
  const std::lock_guard lock{mutex_};
  return used_bytes_;
}

std::uint64_t MemoryTracker::spare_bytes(std::uint64_t free_bytes) const {
  const std::lock_guard lock{mutex_};
  const std::uint64_t idle = std::min(used_bytes_, idle_bytes());
  return std::min(free_bytes + idle, budget_bytes_ - std::min(budget_bytes_, used_bytes_ - idle));
}

std::uint64_t MemoryTracker::idle_bytes() const {
  std::uint64_t bytes = 0;
  for (const CachedCorpus& kept : kept_) {
    for (const GpuResident* rows : kept.forms) bytes += kept.is_idle() ? rows->bytes() : 0;
  }
  return bytes;
}

namespace {

// Frees a block. A failure is ignored, as this runs in destructors.
void release(BlockKind kind, void* block) {
  succeeded(kind.where == Memory::kDevice ? hipFree(block) : hipHostFree(block));
  if (kind.where == Memory::kDevice) MemoryTracker::of(kind.ordinal).refund(kind.bytes);
}

hipError_t acquire(BlockKind kind, void*& block) {
  if (kind.where == Memory::kPinnedHost) return hipHostMalloc(&block, kind.bytes, 0);
  MemoryTracker& tracker = MemoryTracker::of(kind.ordinal);
  tracker.charge(kind.bytes);
  hipError_t status = hipMalloc(&block, kind.bytes);
  // Other programs may have taken what the budget allows.
  while (!succeeded(status) && status == hipErrorOutOfMemory && tracker.evict_one())
    status = hipMalloc(&block, kind.bytes);
  if (status != hipSuccess) tracker.refund(kind.bytes);
  return status;
}

// One device's freed blocks, kept for reuse.
class BlockCache {
 public:
  BlockCache() = default;
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache() {
    for (const auto& [kind, block] : blocks_) release(kind, block);
  }

  void put(BlockKind kind, void* block) {
    const std::lock_guard lock{mutex_};
    blocks_.emplace(kind, block);
  }

  // Returns a cached block of this kind. If there is none it frees the blocks of other sizes and returns
  // null, so that the cache never raises the peak use of memory.
  void* take(BlockKind kind) {
    if (const std::lock_guard lock{mutex_}; const auto found = blocks_.extract(kind)) return found.mapped();
    empty(kind.where);
    return nullptr;
  }

  void empty(Memory where) {
    const std::lock_guard lock{mutex_};
    std::erase_if(blocks_, [&](const auto& kept) {
      if (kept.first.where == where) release(kept.first, kept.second);
      return kept.first.where == where;
    });
  }

 private:
  std::mutex mutex_;
  std::multimap<BlockKind, void*> blocks_;
};

// The device's cache of blocks. Null if it has none and `create` is false.
std::shared_ptr<BlockCache> block_cache_of(int ordinal, bool create) {
  static std::mutex mutex;
  static auto& bins = *new std::map<int, std::weak_ptr<BlockCache>>;  // A buffer may outlive static objects.
  const std::lock_guard lock{mutex};
  std::shared_ptr<BlockCache> bin = bins[ordinal].lock();
  if (!bin && create) bins[ordinal] = bin = std::make_shared<BlockCache>();
  return bin;
}

}  // namespace

void BlockKind::operator()(void* block) const {
  // Queued work may still use the block, so wait before caching it, as freeing it would.
  const std::shared_ptr<BlockCache> bin = block_cache_of(ordinal, false);
  if (bin && succeeded(hipSetDevice(ordinal)) && succeeded(hipDeviceSynchronize())) {
    bin->put(*this, block);
  } else {
    release(*this, block);
  }
}

MemoryBlock allocate_block(Memory where, std::size_t bytes) {
  BlockKind kind{.where = where, .bytes = bytes};
  check(hipGetDevice(&kind.ordinal), "query the device");
  const std::shared_ptr<BlockCache> bin = block_cache_of(kind.ordinal, false);
  void* block = bin ? bin->take(kind) : nullptr;
  if (block == nullptr) check(acquire(kind, block), fmt::format("allocate {} bytes", bytes).c_str());
  return {block, kind};
}

std::shared_ptr<void> recycle_blocks(int ordinal) { return block_cache_of(ordinal, true); }

void release_recycled_blocks(int ordinal) {
  if (const std::shared_ptr<BlockCache> bin = block_cache_of(ordinal, false)) bin->empty(Memory::kDevice);
}

}  // namespace hrxdb::gpu
