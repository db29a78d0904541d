// What a checkpoint holds, and its form on disk, which hrxdb-scaling(7) describes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/error.h"
#include "jobs/resume/job_identity.h"

namespace hrxdb {

// How far a job has come.
struct JobPosition {
  std::uint64_t done = 0;            // Queries, or rows of a graph.
  std::vector<std::uint64_t> state;  // Any other state that the job needs to resume.
};

struct CheckpointFile {
  // The length and checksum of the valid start of an output file.
  struct Prefix {
    std::uint64_t bytes = 0;
    std::uint64_t checksum = 0;
  };

  JobPosition position;
  std::uint64_t bad_queries = 0;
  std::vector<Prefix> outputs;

  // Throws if the file is damaged, or was written by a job with different `facts`.
  static CheckpointFile read(const std::string& path, std::span<const JobIdentity::Fact> facts);
  // Replaces the file in one step, and returns when that is on disk.
  void write(const std::string& path, std::span<const JobIdentity::Fact> facts) const;
};

// The error for a job that cannot resume from the checkpoint at `path`.
Error cannot_resume(const std::string& path, const std::string& reason);

}  // namespace hrxdb
