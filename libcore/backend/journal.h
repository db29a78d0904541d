// Where a long search saves its progress, so that a job that is stopped in the middle of it can resume.
// jobs/resume implements it; engines know only this interface.
#pragma once

#include <cstdint>
#include <vector>

namespace hrxdb {

// A thread-safe store of entries. A key is a hash of the work that its entry describes, so a resumed run
// finds the entry when it reaches the same work.
class Journal {
 public:
  using Entry = std::vector<std::uint64_t>;

  virtual ~Journal() = default;

  // How often progress should be saved.
  [[nodiscard]] virtual double interval_seconds() const = 0;
  // Returns an empty entry if there is none, or if it is damaged or from another job. The caller then starts
  // that work again.
  [[nodiscard]] virtual Entry find(std::uint64_t key) = 0;
  // Returns once the entry is on disk.
  virtual void put(std::uint64_t key, Entry entry) = 0;
  // Marks the work as done. Its entry is kept until a checkpoint covers its output.
  virtual void close(std::uint64_t key) = 0;
};

}  // namespace hrxdb
