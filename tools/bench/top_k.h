// The workloads that select from a matrix of scores, with a row for each query of the batch.
#pragma once

#include "base/thread_pool.h"
#include "bench/args.h"
#include "bench/workload.h"
#include "cli/tool.h"

namespace hrxdb::bench {

// Prints a report for each schedule.
void run_top_k(cli::Tool& tool, const Args& args, const Workload& workload, Parallel& parallel);

}  // namespace hrxdb::bench
