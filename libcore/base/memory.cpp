#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

namespace hrxdb {
namespace {

// The number after the word `label` in a file, or at its start if that is empty.
std::optional<std::uint64_t> read_number(const std::filesystem::path& path, std::string_view label = {}) {
  std::ifstream file{path};
  for (std::string word; word != label && file >> word;) {
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional{number} : std::nullopt;
}

// What a control group has left. Cached files do not count, as they give way, but files in memory do.
std::uint64_t left_in_group(const std::filesystem::path& folder, const char* limit_file,
                            const char* anonymous, const char* shared) {
  const auto limit = read_number(folder / limit_file);
  if (!limit) return UINT64_MAX;
  const auto used = [&](const char* label) { return read_number(folder / "memory.stat", label).value_or(0); };
  return *limit - std::min(*limit, used(anonymous) + used(shared));
}

// The least of the process's group and those above it, in either version of control groups.
std::uint64_t control_group_bytes() {
  std::uint64_t least =
      left_in_group("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss", "total_shmem");
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      least = std::min(least, left_in_group("/sys/fs/cgroup" / group, "memory.max", "anon", "shmem"));
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

}  // namespace

std::shared_ptr<std::byte> allocate_pages(std::size_t bytes) {
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  ::madvise(pages, bytes, MADV_HUGEPAGE);  // Small pages only cost time, so a refusal is no error.
  return {static_cast<std::byte*>(pages), [bytes](std::byte* address) { ::munmap(address, bytes); }};
}

std::uint64_t available_memory_bytes() {
  const auto unused = static_cast<std::uint64_t>(::sysconf(_SC_AVPHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const auto kibibytes = read_number("/proc/meminfo", "MemAvailable:");
  return std::min(kibibytes ? *kibibytes * 1024 : unused, control_group_bytes());
}

}  // namespace hrxdb
