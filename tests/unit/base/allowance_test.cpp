// Tests that the memory and CPU limits are read from control groups, using a fake /proc and /sys.
#include "base/allowance.h"

#include <doctest/doctest.h>

#include <climits>
#include <filesystem>
#include <string>

#include "support/folder.h"

namespace hrxdb {
namespace {

// A fake system with 1,024,000 bytes of memory available.
class System {
 public:
  explicit System(const std::string& own_groups) {
    write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 1000 kB\n");
    write("proc/self/cgroup", own_groups);
  }

  void set(const std::string& file, const std::string& text) { write("sys/fs/cgroup/" + file, text); }
  [[nodiscard]] std::uint64_t memory() const { return available_memory_bytes(folder_.path()); }
  [[nodiscard]] unsigned cpus() const { return cpu_quota(folder_.path()); }

 private:
  void write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path{folder_.path(name)}.parent_path());
    folder_.write(name, text);
  }

  fixture::Folder folder_;
};

TEST_CASE("the tightest unified group on the way to the top sets each limit") {
  System system{"0::/jobs/mine\n"};
  system.set("jobs/mine/cpu.max", "max 100000\n");
  system.set("jobs/mine/memory.max", "max\n");
  system.set("jobs/other/cpu.max", "100000 100000\n");
  CHECK(system.cpus() == UINT_MAX);
  CHECK(system.memory() == 1'024'000);

  system.set("cpu.max", "800000 100000\n");
  system.set("jobs/cpu.max", "250000 100000\n");
  system.set("jobs/memory.max", "5000\n");
  system.set("jobs/memory.stat", "anon 1000\nfile 4000\nshmem 500\n");
  CHECK(system.cpus() == 3);
  CHECK(system.memory() == 3500);
}

TEST_CASE("groups of the first version set limits too") {
  System system{"5:cpuset:/other\n4:memory:/slurm/job:7\n2:cpu,cpuacct:/docker/unseen\n0::/\n"};
  system.set("cpu/cpu.cfs_period_us", "100000\n");
  system.set("cpu/cpu.cfs_quota_us", "-1\n");
  system.set("cpu/other/cpu.cfs_period_us", "100000\n");
  system.set("cpu/other/cpu.cfs_quota_us", "100\n");
  CHECK(system.cpus() == UINT_MAX);

  system.set("cpu/cpu.cfs_quota_us", "200000\n");
  system.set("memory/slurm/job:7/memory.limit_in_bytes", "5000\n");
  system.set("memory/slurm/job:7/memory.stat", "rss 1\ntotal_rss 1000\ntotal_shmem 2000\n");
  CHECK(system.cpus() == 2);
  CHECK(system.memory() == 2000);
}

}  // namespace
}  // namespace hrxdb
