// The journal of a job with checkpoints: a folder beside its output, with a file for each long search.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <vector>

#include "backend/journal.h"
#include "jobs/resume/job_identity.h"

namespace hrxdb {

class JournalFolder final : public Journal {
 public:
  JournalFolder(const JobIdentity& identity, std::filesystem::path folder, bool resumes,
                double interval_seconds)
      : identity_{identity},
        folder_{std::move(folder)},
        resumes_{resumes},
        interval_seconds_{interval_seconds} {}

  [[nodiscard]] double interval_seconds() const override { return interval_seconds_; }

  [[nodiscard]] Entry find(std::uint64_t key) override;
  void put(std::uint64_t key, Entry entry) override;
  void close(std::uint64_t key) override;

  // Checkpoint calls these, so that a closed entry is deleted once a saved mark covers its output.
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
