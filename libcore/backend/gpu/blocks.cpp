#include "backend/gpu/blocks.h"

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "backend/gpu/ledger.h"
#include "backend/gpu/resources.h"

namespace hrxdb::gpu {
namespace {

// A release that fails has nobody to tell.
void release(BlockKind kind, void* block) {
  succeeded(kind.where == Memory::kDevice ? hipFree(block) : hipHostFree(block));
  if (kind.where == Memory::kDevice) Ledger::of(kind.ordinal).refund(kind.bytes);
}

hipError_t acquire(BlockKind kind, void*& block) {
  if (kind.where == Memory::kPinnedHost) return hipHostMalloc(&block, kind.bytes, 0);
  Ledger& ledger = Ledger::of(kind.ordinal);
  ledger.charge(kind.bytes);
  hipError_t status = hipMalloc(&block, kind.bytes);
  // Other programs may have taken what the budget allows.
  while (!succeeded(status) && status == hipErrorOutOfMemory && ledger.evict_one())
    status = hipMalloc(&block, kind.bytes);
  if (status != hipSuccess) ledger.refund(kind.bytes);
  return status;
}

// The blocks that one device keeps.
class Bin {
 public:
  Bin() = default;
  Bin(const Bin&) = delete;
  Bin& operator=(const Bin&) = delete;
  ~Bin() {
    for (const auto& [kind, block] : blocks_) release(kind, block);
  }

  void put(BlockKind kind, void* block) {
    const std::lock_guard lock{mutex_};
    blocks_.emplace(kind, block);
  }

  // Null if there is no such block. Those of other sizes then go, so keeping them never raises the peak.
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

// Null if the device has none and `create` is not set.
std::shared_ptr<Bin> bin_of(int ordinal, bool create) {
  static std::mutex mutex;
  static auto& bins = *new std::map<int, std::weak_ptr<Bin>>;  // A buffer may outlive static objects.
  const std::lock_guard lock{mutex};
  std::shared_ptr<Bin> bin = bins[ordinal].lock();
  if (!bin && create) bins[ordinal] = bin = std::make_shared<Bin>();
  return bin;
}

}  // namespace

void BlockKind::operator()(void* block) const {
  // Queued work may still use the block, which a release would wait for too.
  const std::shared_ptr<Bin> bin = bin_of(ordinal, false);
  if (bin && succeeded(hipSetDevice(ordinal)) && succeeded(hipDeviceSynchronize())) {
    bin->put(*this, block);
  } else {
    release(*this, block);
  }
}

Block allocate_block(Memory where, std::size_t bytes) {
  BlockKind kind{.where = where, .bytes = bytes};
  check(hipGetDevice(&kind.ordinal), "query the device");
  const std::shared_ptr<Bin> bin = bin_of(kind.ordinal, false);
  void* block = bin ? bin->take(kind) : nullptr;
  if (block == nullptr) check(acquire(kind, block), fmt::format("allocate {} bytes", bytes).c_str());
  return {block, kind};
}

std::shared_ptr<void> recycle_blocks(int ordinal) { return bin_of(ordinal, true); }

void release_recycled_blocks(int ordinal) {
  if (const std::shared_ptr<Bin> bin = bin_of(ordinal, false)) bin->empty(Memory::kDevice);
}

}  // namespace hrxdb::gpu
