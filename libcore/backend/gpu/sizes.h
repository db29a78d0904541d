// Computes how much GPU memory rows and searches take, without needing a GPU runtime.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/engine.h"
#include "kernels/gpu/layout.h"

namespace hrxdb::gpu {

// A workspace gains nothing from more than this.
inline constexpr std::uint64_t kAmpleWorkspaceBytes = std::uint64_t{6} << 30;
// The fewest candidates that a query has room for.
inline constexpr std::uint64_t kMinSlots = 4096;

inline bool needs_fp32(const backend::Source& source) {
  return std::ranges::any_of(source.segments, [](const RowBlock& segment) {
    return segment.dtype != DType::kF16 && value_bytes(segment.dtype) != 1;
  });
}

// The sizes of the rows on the device, with no memory attached.
inline Rows rows_shape(const backend::Source& source, Encoding encoding = Encoding::kValues) {
  const std::uint32_t chunk_values = kChunkBytes / (encoding == Encoding::kBits ? 1 : sizeof(std::uint16_t));
  return {.count = static_cast<std::uint32_t>(source.rows),
          .dims = source.dims,
          .pitch = kernels::round_up(source.dims, chunk_values),
          .tiered = !source.later_tiers.empty()};
}

// The number of rows, rounded up to whole tiles.
inline std::uint64_t padded_rows(const Rows& rows) {
  return kernels::round_up<std::uint64_t>(rows.count, kTileRows);
}

// The device memory that one row takes.
struct RowBytes {
  RowBytes(const backend::Source& source, Encoding encoding) {
    const bool packed = encoding == Encoding::kBits;
    const std::uint64_t value = packed ? 1 : sizeof(std::uint16_t) + (needs_fp32(source) ? sizeof(float) : 0);
    vector = source.dims * value;
    padding = rows_shape(source, encoding).pitch * value - vector;
    norm = sizeof(BoundCoeffs) + (packed ? 0 : sizeof(double));
  }

  [[nodiscard]] std::uint64_t total() const { return vector + padding + norm; }

  std::uint64_t vector;
  std::uint64_t padding;
  std::uint64_t norm;  // Includes the row's coefficients.
};

// The rows that a window of so many bytes holds, in whole tiles and at least one tile.
inline std::uint64_t window_rows(const backend::Source& source, std::uint64_t bytes) {
  const std::uint64_t fitting = std::min(bytes / RowBytes{source, Encoding::kValues}.total(), kMaxRows);
  return std::max<std::uint64_t>(fitting / kTileRows, 1) * kTileRows;
}

// The device memory for one row of a sketch, including its coefficients.
inline std::uint64_t sketch_row_bytes(const Rows& shape, Encoding sketch) {
  return encoded_shape(shape, sketch).row_bytes + sizeof(kernels::SketchRow) + sizeof(BoundCoeffs);
}

// What one query with a small k takes, with room to spare.
inline std::uint64_t least_workspace_bytes(std::uint32_t dims) {
  const auto code_bytes = kernels::round_up<std::uint64_t>(dims * sizeof(std::uint16_t), kStepBytes);
  return 2 * (kQueryGroup * code_bytes + 2 * kMinSlots * sizeof(Key));
}

// For k-means, which gives an eighth of its budget to the centroids, their scaled FP16 copies and their sums.
inline std::uint64_t least_assigner_bytes(std::uint32_t dims, std::uint32_t centroids) {
  const std::uint64_t values = kernels::round_up<std::uint64_t>(centroids, kQueryGroup) *
                               kernels::round_up<std::uint64_t>(dims, kStepBytes / sizeof(std::uint16_t));
  return 8 * (values * (sizeof(float) + sizeof(std::uint16_t)) +
              centroids * (std::uint64_t{dims} + 1) * sizeof(std::int64_t));
}

}  // namespace hrxdb::gpu
