// What `normalize` means, in every tool.
#pragma once

#include <cmath>
#include <span>

namespace hrxdb {

// Works in FP64, so any FP32 magnitude will do. A zero row stays zero, and false is returned.
// One with NaN or infinity comes out with NaN.
inline bool scale_to_unit_length(std::span<float> values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  if (squares == 0) return false;
  const double length = std::sqrt(squares);
  for (float& value : values) value = static_cast<float>(value / length);
  return true;
}

}  // namespace hrxdb
