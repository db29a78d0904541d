// How the emulated device behaves, and what has been asked of it. A test in the same process changes and
// reads this through the module's hrxdb_emulator_state(). A test of a tool sets the environment:
//
//   HRXDB_EMULATOR_ROCM=6 or 7       State::rocm_version
//   HRXDB_EMULATOR_FAILING_CALL=N    State::failing_call, which says so on stderr if it is made
//   HRXDB_EMULATOR_FAULT=
//     hidden, no-code, full          It cannot be used, in one of the ways of real devices.
//     crowded                        Most of the memory that it reports free is not to be had.
//     busy                           It refuses to allocate or to be waited for.
//     inexact                        Its matrix cores drop the low bits of their sums.
//     bad-dot                        Its dot instruction leaves out a byte.
//     bad-sums                       rocPRIM's exclusive scan starts from 1.
//     empty-tiles                    Its tiled scans have empty bodies.
#pragma once

#include <atomic>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace emulator {

struct State {
  // Before 7, every call overwrites the last error, even with success.
  int rocm_version = 7;
  // Calls of the runtime and of rocPRIM count from 1. The one with this number does nothing, and fails.
  std::uint64_t failing_call = 0;
  bool fails_for_memory = false;  // Whether its error is that memory has run out.
  int max_blocks = INT_MAX;       // In a launch.
  std::size_t memory_bytes = std::size_t{1} << 30;
  bool is_integrated = false;
  bool is_dry = false;  // Launches, copies and fills are checked, but not carried out.

  std::atomic<std::uint64_t> calls = 0;
  std::atomic<std::uint64_t> full_launches = 0;  // Of over half of max_blocks.
  std::atomic<std::uint64_t> launched_threads = 0;
  // Of the program's own memory, which AMD's runtime pins to register it or to make a large copy from it.
  std::atomic<std::uint64_t> pinned_bytes = 0;
};

using StateEntry = State*();
inline constexpr const char* kStateEntryName = "hrxdb_emulator_state";

// The rest is for the emulator's own files.

extern const char* const kChip;
extern const int kRocmVersion;

State& state();
bool has_fault(std::string_view name);

}  // namespace emulator
