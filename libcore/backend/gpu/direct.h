#pragma once

#include <memory>

#include "backend/direct.h"

namespace hrxdb::gpu {

std::unique_ptr<backend::Direct> make_direct(int ordinal);

}  // namespace hrxdb::gpu
