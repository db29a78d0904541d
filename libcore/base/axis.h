// The axis of a corpus is the mean direction of its rows. Embeddings often share a large component along it,
// so sketches and sign codes store that component separately and quantise only the rest.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/row_block.h"

namespace hrxdb {

// The step between the rows that find_axis() samples, which are at most 512.
constexpr std::uint64_t axis_sample_stride(std::uint64_t rows) { return rows <= 512 ? 1 : rows / 512 + 1; }

// Returns the axis as a unit vector. An estimate is enough, since any unit vector gives correct results.
std::vector<float> find_axis(std::span<const RowBlock> segments, std::uint32_t dims);

// Whether the vector has length 1, to within FP32 rounding.
bool is_axis(std::span<const float> vector);

}  // namespace hrxdb
