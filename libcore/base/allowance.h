// How much memory and CPU time the process may use. Containers and batch systems set these limits through
// Linux's control groups (version 1 or 2). Groups are nested, and the tightest limit applies.
#pragma once

#include <cstdint>
#include <filesystem>

namespace hrxdb {

// The memory that the process could take without swapping. Tests set `root` to fake /proc and /sys.
std::uint64_t available_memory_bytes(const std::filesystem::path& root = "/");
// The quota of CPU time, rounded up to whole CPUs. UINT_MAX if there is none.
unsigned cpu_quota(const std::filesystem::path& root = "/");

}  // namespace hrxdb
