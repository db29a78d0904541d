// The workloads that time a column primitive or the hash join, with a value for each row.
#pragma once

#include "base/thread_pool.h"
#include "bench/args.h"
#include "bench/workload.h"
#include "cli/tool.h"

namespace hrxdb::bench {

// Checks every value of the result, and prints a report.
void run_primitive(cli::Tool& tool, const Args& args, const Workload& workload, Parallel& parallel);

}  // namespace hrxdb::bench
