// A job's place among its queries, which it keeps in a checkpoint.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jobs/query_feed.h"
#include "jobs/resume/checkpoint.h"
#include "records/queries/queries.h"

namespace hrxdb::jobs {

class Bookmark {
 public:
  // Passes over the queries that are done. Throws unless they are the ones that were answered, as nothing
  // else vouches for a pipe.
  Bookmark(Checkpoint& checkpoint, QueryFeed& in);

  // Counts queries whose answers have been written.
  void add(const Queries& queries, std::size_t first, std::size_t count);
  // The output holds their answers and nothing more.
  void mark() { checkpoint_.mark({done_, {digest_}}); }

 private:
  Checkpoint& checkpoint_;
  std::uint64_t done_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace hrxdb::jobs
