// How every device ranks the scores of a matrix row. It keeps those that reach a floor, so never a NaN.
#pragma once

#include <limits>

#include "kernels/contract/key.h"

namespace hrxdb::kernels {

inline constexpr float kAbsentScore = std::numeric_limits<float>::quiet_NaN();

// The first floor. It rules out minus infinity.
inline constexpr float kLowestScore = std::numeric_limits<float>::lowest();

// Adding 0 turns -0 into 0.
HRXDB_SHARED Key score_key(float score, std::uint32_t column) { return make_key(score + 0.0F, column); }

// The least score with which a later column beats this key. After plus infinity it is NaN: none does.
HRXDB_SHARED float next_score(Key key) {
  return from_ordered_bits(static_cast<std::uint32_t>(key >> 32) + 1);
}

}  // namespace hrxdb::kernels
