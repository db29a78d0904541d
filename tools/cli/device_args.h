// The options that say where a search runs. None of them changes a result.
#pragma once

#include <string>
#include <vector>

#include "cli/tool.h"
#include "hrxdb/device_options.h"

namespace hrxdb::cli {

// --threads, which limits every part of the process.
void declare_threads(Tool& tool, unsigned* target = nullptr);

// With `schedules`, --schedule may be repeated, and each one goes there instead of into `options`.
void declare_device(Tool& tool, DeviceOptions& options, std::vector<std::string>* schedules = nullptr);

}  // namespace hrxdb::cli
