#pragma once

#include <string>

#include "formats/hrx/container_writer.h"
#include "hrxdb/index.h"

namespace hrxdb::index::ivf {

// As Type::build, for both types.
std::string build(const Corpus& corpus, const IndexOptions& options, const DeviceOptions& device,
                  hrx::ContainerWriter& writer);

}  // namespace hrxdb::index::ivf
