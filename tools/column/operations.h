// The operations of hrxdb-column.
#pragma once

#include <string>
#include <vector>

#include "cli/tool.h"
#include "column/args.h"

namespace hrxdb::column {

std::vector<std::string> operation_names();

// Checks the command line against the operation that it names, and runs that.
void run_operation(cli::Tool& tool, const Args& args);

}  // namespace hrxdb::column
