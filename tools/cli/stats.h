// The line that --stats prints.
#pragma once

#include "cli/tool.h"
#include "hrxdb/corpus.h"
#include "hrxdb/device_options.h"

namespace hrxdb::cli {

void print_stats(Tool& tool, const SearchStats& stats, const Corpus& corpus);

}  // namespace hrxdb::cli
