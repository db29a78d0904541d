// Where a long search saves its progress, so that a job that is stopped in the middle of it can resume.
// jobs/resume implements it; engines know only this interface.
#pragma once

#include <cstdint>
#include <vector>

namespace hrxdb {

// Any thread may call it. A key is a hash of the work, so a resumed run that reaches the same work finds it.
class Journal {
 public:
  using Entry = std::vector<std::uint64_t>;

  virtual ~Journal() = default;

  // How often progress should be saved.
  [[nodiscard]] virtual double interval_seconds() const = 0;
  // Empty if there is none, or if it is damaged or another job's. The work is then done again.
  [[nodiscard]] virtual Entry find(std::uint64_t key) = 0;
  // Returns once the entry is on disk.
  virtual void put(std::uint64_t key, Entry entry) = 0;
  // Says that the work is done. Its entry is kept until a checkpoint covers its output.
  virtual void close(std::uint64_t key) = 0;
};

}  // namespace hrxdb
