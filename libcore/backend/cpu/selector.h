// Top-k of a score matrix on the CPU.
#pragma once

#include <memory>

#include "backend/selector.h"
#include "hrxdb/device_options.h"

namespace hrxdb::backend::cpu {

std::unique_ptr<Selector> make_selector(const DeviceOptions& options);

}  // namespace hrxdb::backend::cpu
