// The workloads in which the queries of a batch vote.
#pragma once

#include "base/thread_pool.h"
#include "bench/timing.h"
#include "bench/trial.h"
#include "cli/tool.h"

namespace hrxdb::bench {

void check_voting_options(const cli::Tool& tool, const Workload& workload);

// Each anchor's bound is its k-th best score. Anchors take the 64 families in turn, and a row needs two
// votes. The reference checks the first sample, on 1,024 evenly spaced rows for each of `checks`.
Timings time_votes(const Trial& trial, Searcher& searcher, std::uint64_t checks, Parallel& parallel);

}  // namespace hrxdb::bench
