// Rounding FP32 rows to FP16 at the speed of memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/row_block.h"

namespace hrxdb {

// Sums of squares in FP32, in an order that depends on the CPU: estimates, which may overflow or vanish.
struct RoundingSums {
  float row = 0;
  float error = 0;  // Of what rounding changed.
};

// Rounds `dims` FP32 values, at any alignment, exactly as float_to_half() does.
RoundingSums round_row(const std::byte* values, std::size_t dims, std::uint16_t* halves);

// Whether FP16 holds every finite value of these FP32 rows exactly.
bool fits_f16(const RowBlock& rows);

}  // namespace hrxdb
