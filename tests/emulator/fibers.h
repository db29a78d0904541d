// Runs GPU kernels on the calling thread: a fiber for each GPU thread, and one block at a time.
//
// A fiber runs until it must wait for its team or block. Teams take turns in an order that alternates, and
// so do blocks, which exposes a missing barrier or a reliance on order. A wait that can never end aborts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace emulator {

extern const int kWaveLanes;  // 32 or 64.
inline constexpr unsigned kMaxThreads = 1024;
inline constexpr std::size_t kSharedBytes = std::size_t{64} << 10;  // As much as an AMD block has.

struct Place {
  struct {
    unsigned x;
  } thread, block, block_size, grid_size;
};

// Of the running fiber.
extern constinit thread_local Place place;

void run_grid(unsigned blocks, unsigned threads, std::size_t shared_bytes,
              const std::function<void()>& kernel);

// Says which thread did what, and aborts.
[[noreturn]] void fail(const char* fault);

void await_block();
void await_wave();

// The 32 lanes of a team meet in these. The other team of a 64-lane wave may be anywhere, so its half of
// a ballot is noise, and reading one of its lanes aborts.
std::uint64_t ballot(bool vote);
std::uint64_t shuffle(std::uint64_t value, unsigned lane, unsigned width);

}  // namespace emulator
