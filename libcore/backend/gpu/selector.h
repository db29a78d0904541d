// Top-k of a score matrix on a GPU.
#pragma once

#include <memory>

#include "backend/selector.h"
#include "hrxdb/device_options.h"

namespace hrxdb::gpu {

std::unique_ptr<backend::Selector> make_selector(int ordinal, const DeviceOptions& options);

}  // namespace hrxdb::gpu
