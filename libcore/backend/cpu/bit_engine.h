#pragma once

#include <memory>

#include "backend/engine.h"

namespace hrxdb::backend::cpu {

// Its engines take only Metric::kHamming. The rows stay where they lie.
std::shared_ptr<Resident> load_bits(Source source);

}  // namespace hrxdb::backend::cpu
