// A run of hrxdb-sweep over the efforts of an index.
#pragma once

#include "cli/tool.h"
#include "sweep/sweep.h"

namespace hrxdb::sweep {

// Whether the command line asks for one.
bool sweeps_recall(const cli::Tool& tool);

// Prints a line for the exact search, and then one for each effort.
void sweep_recall(cli::Tool& tool, Args& args);

}  // namespace hrxdb::sweep
