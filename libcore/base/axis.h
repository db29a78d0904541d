// The direction that a corpus's rows share, which a sketch keeps apart from their codes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/row_block.h"

namespace hrxdb {

// The distance between the rows of an evenly spaced sample of at most 512.
constexpr std::uint64_t axis_sample_stride(std::uint64_t rows) { return rows <= 512 ? 1 : rows / 512 + 1; }

// The mean direction of that sample, as a unit vector. Any unit vector would be correct.
std::vector<float> find_axis(std::span<const RowBlock> segments, std::uint32_t dims);

// Whether the length is 1, but for rounding.
bool is_axis(std::span<const float> vector);

}  // namespace hrxdb
