// The binary index: sign codes in tiers, and an 8-bit sketch.
#pragma once

#include "index/index_type.h"

namespace hrxdb::index {

extern const Type kBinary;

}  // namespace hrxdb::index
