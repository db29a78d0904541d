// The options that say where a search runs. None of them changes a result.
#pragma once

#include <string>
#include <vector>

#include "cli/tool.h"
#include "hrxdb/searcher.h"

namespace hrxdb::cli {

// --threads, which limits every part of the process.
void declare_threads(Tool& tool, unsigned* target = nullptr);

struct DeviceArgs {
  // With `schedules`, --schedule may be repeated, and each one goes there instead of into `options`.
  explicit DeviceArgs(Tool& tool, std::vector<std::string>* schedules = nullptr);

  DeviceOptions options;
};

}  // namespace hrxdb::cli
