// hrxdb-sweep --index: measures an index's recall and speed at each combination of probes and rerank.
#pragma once

#include "cli/tool.h"
#include "sweep/sweep.h"

namespace hrxdb::sweep {

// Whether the command line asks for this kind of sweep.
bool sweeps_recall(const cli::Tool& tool);

// Prints a line for the exact search, and then one for each effort.
void sweep_recall(cli::Tool& tool, SweepArgs& args);

}  // namespace hrxdb::sweep
