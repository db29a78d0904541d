// Scales a vector to length 1. Every job uses this for the `normalize` option, so that all round alike.
#pragma once

#include <cmath>
#include <span>

namespace hrxdb {

// Computes in FP64, so no FP32 value overflows. Returns false for a zero vector, which stays zero. A vector
// with NaN or infinity ends up with NaN.
inline bool scale_to_unit_length(std::span<float> values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  if (squares == 0) return false;
  const double length = std::sqrt(squares);
  for (float& value : values) value = static_cast<float>(value / length);
  return true;
}

}  // namespace hrxdb
