// Implements ReadAhead with madvise. Advice affects only speed, so its failures are ignored.
#include "io/read_ahead.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

namespace hrxdb {
namespace {

// Linux cuts a longer request down to the disk's read-ahead setting, of which this is the default.
constexpr std::size_t kRequestBytes = 128 << 10;

std::span<std::byte> pages_of(const RowBlock& block) {
  if (block.file == nullptr) return {};
  const std::size_t skew =
      reinterpret_cast<std::uintptr_t>(block.data) % static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  return {const_cast<std::byte*>(block.data) - skew,
          skew + (block.rows - 1) * block.stride_bytes + block.row_bytes()};
}

}  // namespace

void release_pages(std::span<const RowBlock> blocks) {
  for (const RowBlock& block : blocks) {
    const std::span pages = pages_of(block);
    ::madvise(pages.data(), pages.size(), MADV_DONTNEED);
  }
}

ReadAhead::ReadAhead(std::vector<RowBlock> blocks)
    : blocks_{std::move(blocks)}, thread_{[this](const std::stop_token& stop) {
        for (const RowBlock& block : blocks_) {
          const std::span pages = pages_of(block);
          for (std::size_t at = 0; at < pages.size() && !stop.stop_requested(); at += kRequestBytes) {
            ::madvise(&pages[at], std::min(kRequestBytes, pages.size() - at), MADV_WILLNEED);
          }
        }
      }} {}

ReadAhead::~ReadAhead() {
  thread_ = {};
  release_pages(blocks_);
}

}  // namespace hrxdb
