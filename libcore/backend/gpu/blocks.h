// Where buffers get their memory.
//
// The runtime takes milliseconds to hand out or take back a block, and holds up every copy meanwhile. So
// while a corpus streams, the blocks of one window are kept for the next.
#pragma once

#include <compare>
#include <cstddef>
#include <memory>

namespace hrxdb::gpu {

enum class Memory { kDevice, kPinnedHost };

struct BlockKind {
  int ordinal = 0;
  Memory where = Memory::kDevice;
  std::size_t bytes = 0;

  auto operator<=>(const BlockKind&) const = default;
  // Gives the block back.
  void operator()(void* block) const;
};

using Block = std::unique_ptr<void, BlockKind>;

// For the current device.
Block allocate_block(Memory where, std::size_t bytes);

// See Backend::recycle_memory().
std::shared_ptr<void> recycle_blocks(int ordinal);
// Releases the device memory that is kept for that.
void release_recycled_blocks(int ordinal);

}  // namespace hrxdb::gpu
