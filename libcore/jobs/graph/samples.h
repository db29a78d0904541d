// Copies a random sample of a job's rows, as a corpus of its own.
#pragma once

#include <cstdint>

#include "jobs/job.h"

namespace hrxdb::jobs {

// About `count` rows that are not excluded, at most one from each of some equal ranges. Bad rows become
// zeros, as it is for the job itself to report them.
Corpus draw_sample(const Job& job, const RowSet& excluded, std::uint64_t count, std::uint64_t seed);

}  // namespace hrxdb::jobs
