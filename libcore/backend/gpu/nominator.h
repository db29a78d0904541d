#pragma once

#include <memory>

#include "backend/nominator.h"

namespace hrxdb::gpu {

// See Backend::load_sketch().
std::unique_ptr<backend::Nominator> make_nominator(const backend::Source& source, unsigned bits, int ordinal,
                                                   const DeviceOptions& options);

}  // namespace hrxdb::gpu
