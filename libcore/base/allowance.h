// What the system lets the process have. A container or a batch system sets limits through control groups, of
// either version, and the least on the way from the process's group to the top holds.
#pragma once

#include <cstdint>
#include <filesystem>

namespace hrxdb {

// Each reads /proc and /sys under `root`.

// What the process could take without swapping.
std::uint64_t available_memory_bytes(const std::filesystem::path& root = "/");
// The quota of CPU time, rounded up to whole CPUs. UINT_MAX if there is none.
unsigned cpu_quota(const std::filesystem::path& root = "/");

}  // namespace hrxdb
