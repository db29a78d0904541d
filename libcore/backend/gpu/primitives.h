// The column primitives of kernels/gpu, on a stream and with scratch of their own.
#pragma once

#include <memory>

#include "backend/primitives.h"

namespace hrxdb::gpu {

std::unique_ptr<backend::Primitives> make_primitives(int ordinal);

}  // namespace hrxdb::gpu
