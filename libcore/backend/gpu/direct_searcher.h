#pragma once

#include <memory>
#include <span>

#include "backend/direct.h"

namespace hrxdb::gpu {

// The options' budget is for the workspace alone.
std::unique_ptr<backend::DirectSearcher> make_direct_searcher(
    std::span<const backend::DirectSegment> segments, std::uint32_t dims, int ordinal,
    const DeviceOptions& options);

}  // namespace hrxdb::gpu
