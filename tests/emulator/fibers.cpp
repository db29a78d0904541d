#undef _FORTIFY_SOURCE  // Its longjmp refuses to change stacks.
#include "fibers.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "context.h"
#include "hip/hip_runtime.h"

namespace hrxdb::gpu {
thread_local uint4 launch_shared[emulator::kSharedBytes / sizeof(uint4)];
}

namespace emulator {

constinit thread_local Place place{};

namespace {

constexpr unsigned kTeamLanes = 32;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr std::size_t kStackKilobytes = 120;  // Frames are larger, and a report is written on this stack.
#else
constexpr std::size_t kStackKilobytes = 32;
#endif
constexpr std::size_t kStackBytes = kStackKilobytes * 1024 + 256;  // Odd, to spread stacks over the cache.

enum class Wait : std::uint8_t { kBallot, kShuffle, kWave, kBlock, kDone };

void require(bool condition, const char* fault) {
  if (!condition) fail(fault);
}

struct Fiber {
  std::unique_ptr<char[]> stack;
  Context context;
  Wait wait = Wait::kDone;
  std::uint64_t value = 0;  // What it brings to a meeting of its team, and then what it takes away.
  unsigned source = 0;      // The lane that it shuffles from.
};

class Block {
 public:
  void run(unsigned threads, const std::function<void()>& kernel) {
    kernel_ = &kernel;
    const unsigned waves = threads / kWaveLanes;
    for (bool done = false; !done; backwards_ = !backwards_) {
      unsigned finished = 0;
      for (unsigned turn = 0; turn < waves; ++turn) {
        finished += run_wave((backwards_ ? waves - 1 - turn : turn) * kWaveLanes) == Wait::kDone ? 1 : 0;
      }
      require(finished == 0 || finished == waves, "some waves have ended while others wait at a barrier");
      done = finished == waves;
    }
  }

  // Called on a fiber: hands the processor back until the wait is over.
  EMULATOR_UNWATCHED std::uint64_t wait(Wait reason, std::uint64_t value = 0, unsigned source = 0) {
    Fiber& fiber = fibers_[thread_];
    fiber.wait = reason;
    fiber.value = value;
    fiber.source = source;
    if (EMULATOR_SETJMP(fiber.context.registers) == 0) {
      // The lanes of a team hand on to one another, and the last goes back to the scheduler.
      if (thread_ % kTeamLanes == kTeamLanes - 1) fiber.context.leave_for(scheduler_);
      resume(thread_ + 1, fiber.context);
    }
    arrive();
    return fiber.value;
  }

  static Block& current() {
    thread_local Block block;
    return block;
  }

 private:
  // Runs a wave until it reaches a barrier or its end.
  Wait run_wave(unsigned first) {
    const unsigned last = first + kWaveLanes - kTeamLanes;
    while (true) {
      const Wait wait = run_team(backwards_ ? last : first);
      require(last == first || run_team(backwards_ ? first : last) == wait,
              "the teams of a wave have parted ways");
      if (wait != Wait::kWave) return wait;
    }
  }

  // Runs a team until it must wait for another, or ends.
  Wait run_team(unsigned first) {
    Fiber* team = &fibers_[first];
    while (true) {
      std::array<std::uint64_t, kTeamLanes> values{};
      std::uint64_t votes = 0;
      run_lanes(first);
      for (unsigned lane = 0; lane < kTeamLanes; ++lane) {
        require(team[lane].wait == team[0].wait, "the lanes of a team have parted ways");
        values[lane] = team[lane].value;
        votes |= (values[lane] & 1) << lane;
      }
      if (team[0].wait != Wait::kBallot && team[0].wait != Wait::kShuffle) return team[0].wait;
      const std::uint64_t noise = kWaveLanes == 64 ? 0xA5C3F00F : 0;
      const std::uint64_t wave_votes = first % kWaveLanes == 0 ? votes | noise << 32 : votes << 32 | noise;
      for (unsigned lane = 0; lane < kTeamLanes; ++lane) {
        team[lane].value = team[0].wait == Wait::kBallot ? wave_votes : values[team[lane].source];
      }
    }
  }

  [[gnu::noinline]] EMULATOR_UNWATCHED void run_lanes(unsigned first) {
    if (EMULATOR_SETJMP(scheduler_.registers) == 0) resume(first, scheduler_);
    scheduler_.arrive();
  }

  [[noreturn, gnu::noinline]] EMULATOR_UNWATCHED void resume(unsigned thread, Context& from) {
    thread_ = thread;
    Fiber& fiber = fibers_[thread];
    if (fiber.stack) from.leave_for(fiber.context);
    fiber.stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
    fiber.context.stack = fiber.stack.get();
    fiber.context.stack_bytes = kStackBytes;
    from.leave_for(fiber.context, serve_kernels);
  }

  // The first lane of a team comes from the scheduler.
  void arrive() { fibers_[thread_].context.arrive(thread_ % kTeamLanes == 0 ? &scheduler_ : nullptr); }

  [[noreturn]] EMULATOR_UNWATCHED static void serve_kernels() {
    Block& block = current();
    for (block.arrive();; block.wait(Wait::kDone)) (*block.kernel_)();
  }

  std::vector<Fiber> fibers_{kMaxThreads};
  unsigned& thread_ = place.thread.x;  // Saves looking up thread-local storage at each switch.
  Context scheduler_;
  const std::function<void()>* kernel_ = nullptr;
  bool backwards_ = false;
};

}  // namespace

void run_grid(unsigned blocks, unsigned threads, std::size_t shared_bytes,
              const std::function<void()>& kernel) {
  require(threads % kWaveLanes == 0, "a block ends in part of a wave");
  thread_local bool backwards = false;
  backwards = !backwards;
  place.grid_size.x = blocks;
  place.block_size.x = threads;
  for (unsigned turn = 0; turn < blocks; ++turn) {
    place.block.x = backwards ? blocks - 1 - turn : turn;
    std::memset(hrxdb::gpu::launch_shared, 0xFF, shared_bytes);
    Block::current().run(threads, kernel);
  }
}

void fail(const char* fault) {
  std::fprintf(stderr, "emulator: block %u, thread %u: %s\n", place.block.x, place.thread.x, fault);
  std::abort();
}

void await_wave() { Block::current().wait(Wait::kWave); }
void await_block() { Block::current().wait(Wait::kBlock); }

std::uint64_t ballot(bool vote) { return Block::current().wait(Wait::kBallot, vote ? 1 : 0); }

std::uint64_t shuffle(std::uint64_t value, unsigned lane, unsigned width) {
  require(width == kTeamLanes && lane < width, "a shuffle reaches outside its team");
  return Block::current().wait(Wait::kShuffle, value, lane);
}

}  // namespace emulator
