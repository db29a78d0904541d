// The column primitives of kernels/cpu, as a device.
#pragma once

#include <memory>

#include "backend/primitives.h"

namespace hrxdb::backend::cpu {

std::unique_ptr<Primitives> make_primitives(unsigned threads);

}  // namespace hrxdb::backend::cpu
