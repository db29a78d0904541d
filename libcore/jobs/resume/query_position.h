// How far a search job has come through its queries. It is what such a job keeps in its checkpoint.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jobs/resume/checkpoint.h"
#include "records/queries/query_reader.h"

namespace hrxdb::jobs {

class QueryPosition {
 public:
  // Skips the queries that an earlier run has answered. Throws unless they hash to what that run saved, which
  // is the only way to tell that a pipe brings the same queries again.
  QueryPosition(Checkpoint& checkpoint, QueryReader& in);

  [[nodiscard]] std::uint64_t done() const { return done_; }
  // Counts queries whose answers have been written. If `can_resume_here`, the output holds no partial answer,
  // and the checkpoint is marked.
  void advance(const Queries& queries, std::size_t first, std::size_t count, bool can_resume_here);

 private:
  Checkpoint& checkpoint_;
  std::uint64_t done_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace hrxdb::jobs
