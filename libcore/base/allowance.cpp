// Reads the process's memory and CPU limits from /proc and from its control groups under /sys/fs/cgroup.
#include "base/allowance.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hrxdb {
namespace {

using std::filesystem::path;

// Returns the number that follows the word `label` in a file, or its first number if `label` is empty.
std::optional<std::uint64_t> read_number(const path& name, std::string_view label = {}) {
  std::ifstream file{name};
  for (std::string word; word != label && file >> word;) {
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional{number} : std::nullopt;
}

struct ControlGroup {
  path folder;
  bool is_unified;  // True for cgroup version 2.
};

// Lists the process's group and all its ancestors. Some of the folders may not exist: a container may see its
// own group at the top of the mount, and nothing at the path that /proc gives.
std::vector<ControlGroup> groups_of(const path& root, const std::string& controller) {
  std::vector<ControlGroup> groups;
  std::ifstream lines{root / "proc/self/cgroup"};
  for (std::string id, controllers, own;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, own);) {
    const bool is_unified = controllers.empty();
    if (!is_unified && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos) continue;
    const path mount = root / "sys/fs/cgroup" / (is_unified ? "" : controller);
    for (path group = path{own}.relative_path();; group = group.parent_path()) {
      groups.push_back({mount / group, is_unified});
      if (group.empty()) break;
    }
  }
  return groups;
}

// The page cache does not count as used, because the kernel can drop it. Files in tmpfs (shmem) do count.
std::uint64_t memory_left(const ControlGroup& group) {
  const auto limit = read_number(group.folder / (group.is_unified ? "memory.max" : "memory.limit_in_bytes"));
  if (!limit) return UINT64_MAX;
  const auto used = [&](const char* label) {
    return read_number(group.folder / "memory.stat", label).value_or(0);
  };
  return *limit - std::min(*limit, group.is_unified ? used("anon") + used("shmem")
                                                    : used("total_rss") + used("total_shmem"));
}

unsigned cpus_allowed(const ControlGroup& group) {
  std::int64_t quota = 0;  // "max" or -1 if there is none.
  std::int64_t period = 0;
  if (group.is_unified) {
    std::ifstream{group.folder / "cpu.max"} >> quota >> period;
  } else {
    std::ifstream{group.folder / "cpu.cfs_quota_us"} >> quota;
    std::ifstream{group.folder / "cpu.cfs_period_us"} >> period;
  }
  if (quota <= 0 || period <= 0) return UINT_MAX;
  return static_cast<unsigned>(std::min<std::int64_t>((quota - 1) / period + 1, UINT_MAX));
}

}  // namespace

std::uint64_t available_memory_bytes(const path& root) {
  const auto unused = static_cast<std::uint64_t>(::sysconf(_SC_AVPHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const auto kibibytes = read_number(root / "proc/meminfo", "MemAvailable:");
  std::uint64_t least = kibibytes ? *kibibytes * 1024 : unused;
  for (const ControlGroup& group : groups_of(root, "memory")) least = std::min(least, memory_left(group));
  return least;
}

unsigned cpu_quota(const path& root) {
  unsigned least = UINT_MAX;
  for (const ControlGroup& group : groups_of(root, "cpu")) least = std::min(least, cpus_allowed(group));
  return least;
}

}  // namespace hrxdb
