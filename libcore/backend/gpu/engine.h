#pragma once

#include <memory>

#include "backend/engine.h"
#include "backend/gpu/resident.h"

namespace hrxdb::gpu {

// One searcher's stream and workspace on the resident's device.
std::unique_ptr<backend::Engine> make_engine(std::shared_ptr<Resident> resident,
                                             const DeviceOptions& options);

}  // namespace hrxdb::gpu
