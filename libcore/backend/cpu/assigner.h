#pragma once

#include <memory>

#include "backend/assigner.h"
#include "backend/engine.h"

namespace hrxdb::backend::cpu {

std::unique_ptr<Assigner> make_assigner(Source source, Metric metric, const DeviceOptions& options);

}  // namespace hrxdb::backend::cpu
