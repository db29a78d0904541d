#pragma once

#include <memory>

#include "backend/assigner.h"
#include "backend/engine.h"

namespace hrxdb::gpu {

std::unique_ptr<backend::Assigner> make_assigner(backend::Source source, Metric metric, int ordinal,
                                                 const DeviceOptions& options);

}  // namespace hrxdb::gpu
