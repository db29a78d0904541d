// The column primitives of kernels/gpu, on a stream and with scratch of their own.
#pragma once

#include <memory>

#include "backend/direct.h"

namespace hrxdb::gpu {

std::unique_ptr<backend::DirectPrimitives> make_primitives(int ordinal);

}  // namespace hrxdb::gpu
