// Lets a job that was stopped in any way resume where it was.
//
// The job opens its outputs here, and calls mark() whenever they hold only whole answers; that costs almost
// nothing. Now and then another thread calls save() for the latest mark. It syncs the outputs to disk, and
// then writes a file that says how much of each is valid. Until the first save, nothing appears on disk.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "io/output_file.h"
#include "jobs/resume/checkpoint_file.h"
#include "jobs/resume/job_identity.h"

namespace hrxdb {

class JournalFolder;
class PartialFile;

class Checkpoint {
 public:
  // The paths of the checkpoint file and of the unfinished output, which lie beside the output.
  static std::string path_for(const std::string& output_path);
  static std::string partial_path(const std::string& output_path);

  // Loads the earlier checkpoint if the options say to resume, and otherwise leaves it alone until the first
  // save. If an input or output is not a regular file, it keeps nothing, but still notices an input that
  // changes. Without options it keeps nothing either. `output` is null for a sink that did not come from
  // open_output().
  Checkpoint(JobIdentity identity, const std::optional<CheckpointOptions>& wanted,
             const OutputOptions* output);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;
  ~Checkpoint();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_kept() const { return journal_ != nullptr; }
  // The time between saves. Infinite if !is_kept().
  [[nodiscard]] double interval_seconds() const { return interval_seconds_; }
  // Where the job is to start.
  [[nodiscard]] const JobPosition& start() const { return start_.position; }
  // How many of `total` queries or rows remain to be done. A total of 0 means unknown, and gives 0.
  [[nodiscard]] std::uint64_t left_of(std::uint64_t total) const {
    return total - std::min(total, start().done);
  }
  // The number of bad queries so far, including those of earlier runs.
  [[nodiscard]] std::uint64_t bad_queries() const { return bad_queries_; }

  // Null if !is_kept().
  [[nodiscard]] JournalFolder* journal() const { return journal_.get(); }

  // For the job, on one thread at a time.

  // Opens an output. Every run must open the same outputs in the same order; a resumed one already has
  // content. The first `header_bytes` may be rewritten at the end.
  std::shared_ptr<OutputFile> open(const std::string& path, OutputFile::Content content,
                                   std::uint64_t header_bytes = 0);
  void count_bad_query() { ++bad_queries_; }
  // Records that the outputs are complete up to `position`. Throws if an input has changed or a save has
  // failed.
  void mark(JobPosition position);
  // Calls `commit`, which makes the outputs appear, and then removes the checkpoint's files.
  void finish(const std::function<void()>& commit);

  // For any thread.

  // Saves the latest mark. Returns how many queries or rows are safe on disk, including those of earlier
  // runs.
  std::uint64_t save();
  // Whether a save would overwrite an earlier run's checkpoint, which this run did not resume from.
  [[nodiscard]] bool would_replace_older() const { return would_replace_older_; }

 private:
  void write(CheckpointFile latest);

  const JobIdentity identity_;
  std::string path_;
  double interval_seconds_ = INFINITY;
  std::unique_ptr<JournalFolder> journal_;
  CheckpointFile start_;
  std::uint64_t bad_queries_ = 0;
  Stopwatch since_check_;
  std::atomic<bool> would_replace_older_ = false;

  std::mutex mark_mutex_;  // Held only for moments, so that the job never waits for the disk.
  std::optional<CheckpointFile> unsaved_;
  std::exception_ptr failure_;

  std::mutex save_mutex_;
  std::vector<std::unique_ptr<PartialFile>> outputs_;
  std::vector<JobIdentity::Fact> facts_;  // Empty until they are needed.
  std::uint64_t saved_ = 0;
};

}  // namespace hrxdb
