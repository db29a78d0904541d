// What a job has done since its last checkpoint, for work in hand that takes longer than the interval.
//
// Each entry is a file, named after a hash of the work. A resumed run that comes to the same work finds it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <vector>

#include "formats/resume/job_identity.h"

namespace hrxdb {

// For any thread.
class Journal {
 public:
  using Entry = std::vector<std::uint64_t>;

  Journal(const JobIdentity& identity, std::filesystem::path folder, bool resumes, double interval_seconds)
      : identity_{identity},
        folder_{std::move(folder)},
        resumes_{resumes},
        interval_seconds_{interval_seconds} {}

  [[nodiscard]] double interval_seconds() const { return interval_seconds_; }

  // Empty if there is none, or if it is damaged or another job's: the work is then simply done again.
  [[nodiscard]] Entry find(std::uint64_t key);
  // Returns when it is on disk.
  void put(std::uint64_t key, Entry entry);

  // The work is done. Its entry is needed until the output has it, and that is marked and saved.
  void close(std::uint64_t key);
  void on_mark();
  void on_save();
  void remove_all();

 private:
  [[nodiscard]] std::filesystem::path path_of(std::uint64_t key) const;
  const std::vector<JobIdentity::Fact>& facts();

  const JobIdentity& identity_;
  const std::filesystem::path folder_;
  const bool resumes_;
  const double interval_seconds_;

  std::mutex mutex_;
  std::vector<JobIdentity::Fact> facts_;  // Empty until they are needed.
  std::vector<std::uint64_t> closed_;
  std::vector<std::uint64_t> marked_;
};

}  // namespace hrxdb
