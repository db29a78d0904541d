// Lets a job that was stopped in any way go on where it was.
//
// The job opens its outputs here, and *marks* its position whenever they hold whole answers; that costs next
// to nothing. Now and then another thread *saves* the latest mark: first the outputs reach the disk, and then
// a file that says how much of them is good. Until the first save nothing has a name.
#pragma once

#include <algorithm>
#include <atomic>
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
  enum class Mode : std::uint8_t {
    kWatch,   // Keeps nothing, and only sees to it that the inputs do not change.
    kStart,   // Leaves an older checkpoint alone until it saves one.
    kResume,  // The same as kStart, if there is none.
  };

  // The files that it keeps beside an output.
  static std::string path_for(const std::string& output_path);
  static std::string partial_path(const std::string& output_path);

  Checkpoint(JobIdentity identity, const std::string& output_path, Mode mode, double interval_seconds);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;
  ~Checkpoint();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_kept() const { return mode_ != Mode::kWatch; }
  // How often it is to be saved. Infinite if it is not kept.
  [[nodiscard]] double interval_seconds() const { return interval_seconds_; }
  // Where the job is to start.
  [[nodiscard]] const JobPosition& start() const { return start_.position; }
  // What remains of about so many queries or rows. 0, for an unknown number, stays so.
  [[nodiscard]] std::uint64_t left_of(std::uint64_t total) const {
    return total - std::min(total, start().done);
  }
  // How many have been counted, in earlier runs too.
  [[nodiscard]] std::uint64_t bad_queries() const { return bad_queries_; }

  // Null if it is not kept.
  [[nodiscard]] JournalFolder* journal() const { return journal_.get(); }

  // For the job, on one thread at a time.

  // Each run opens the same outputs in the same order. One that goes on has a size() already.
  // `header_bytes` at its start are written again at the end.
  std::shared_ptr<OutputFile> open(const std::string& path, OutputFile::Content content,
                                   std::uint64_t header_bytes = 0);
  void count_bad_query() { ++bad_queries_; }
  // Throws if an input has changed, or a save has failed.
  void mark(JobPosition position);
  // Calls `commit`, which makes the outputs appear, and then removes what was kept.
  void finish(const std::function<void()>& commit);

  // For any thread.

  // Returns how much is done and safe on disk, by this run or by the one that it goes on from.
  std::uint64_t save();
  // Whether a save would replace the checkpoint of another run, which this one has not taken up.
  [[nodiscard]] bool has_stranger() const { return has_stranger_; }

 private:
  void write(CheckpointFile latest);

  const JobIdentity identity_;
  const std::string path_;
  const Mode mode_;
  const double interval_seconds_;
  std::unique_ptr<JournalFolder> journal_;
  CheckpointFile start_;
  std::uint64_t bad_queries_ = 0;
  Stopwatch since_check_;
  std::atomic<bool> has_stranger_ = false;

  std::mutex mark_mutex_;  // Held only for moments, so that the job never waits for the disk.
  std::optional<CheckpointFile> unsaved_;
  std::exception_ptr failure_;

  std::mutex save_mutex_;
  std::vector<std::unique_ptr<PartialFile>> outputs_;
  std::vector<JobIdentity::Fact> facts_;  // Empty until they are needed.
  std::uint64_t saved_ = 0;
};

// An output that belongs to `checkpoint`, if that is not null.
std::shared_ptr<OutputFile> open_output(Checkpoint* checkpoint, const std::string& path,
                                        OutputFile::Content content, std::uint64_t header_bytes = 0);

}  // namespace hrxdb
