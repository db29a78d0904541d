// Converts FP32 rows to FP16 at memory speed, and measures the rounding error.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/row_block.h"

namespace hrxdb {

// Sums of squares of a row and of its rounding errors. They are only estimates: they are added in FP32, in an
// order that depends on the CPU, and may overflow or underflow.
struct RoundingSums {
  float row = 0;
  float error = 0;
};

// Rounds `dims` FP32 values, at any alignment, exactly as float_to_half() does.
RoundingSums round_row(const std::byte* values, std::size_t dims, std::uint16_t* halves);

// Whether FP16 holds every finite value of these FP32 rows exactly.
bool fits_f16(const RowBlock& rows);

}  // namespace hrxdb
