// A view of rows in host memory: what readers produce and back ends consume.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hrxdb/types.h"

namespace hrxdb {

class MappedFile;

constexpr std::size_t value_bytes(DType dtype) {
  switch (dtype) {
    case DType::kU8:
    case DType::kI8: return 1;
    case DType::kF16:
    case DType::kBF16: return 2;
    case DType::kF32: return 4;
    case DType::kF64: return 8;
  }
  return 0;
}

// The values are little-endian and may have any alignment. Nothing past the last row may be read. FP64 rows
// are converted before they reach a back end.
struct RowBlock {
  const std::byte* data = nullptr;
  std::uint64_t rows = 0;
  std::uint32_t dims = 0;
  DType dtype = DType::kF16;
  std::size_t stride_bytes = 0;      // From one row to the next; at least row_bytes().
  const MappedFile* file = nullptr;  // The mapping that holds `data`, if any.

  [[nodiscard]] std::size_t row_bytes() const { return dims * value_bytes(dtype); }
  [[nodiscard]] const std::byte* row(std::uint64_t index) const { return data + index * stride_bytes; }
  [[nodiscard]] RowBlock slice(std::uint64_t first, std::uint64_t count) const {
    return {row(first), count, dims, dtype, stride_bytes, file};
  }
  // Throws if the file's checksums show any of the rows to be damaged; see MappedFile::check.
  void check() const;
  // Calls visit(data, bytes) once if the rows are contiguous, and otherwise once for each row.
  template <typename Visit>
  void for_each_run(Visit visit) const {
    const std::uint64_t run_rows = stride_bytes == row_bytes() ? rows : 1;
    for (std::uint64_t i = 0; i < rows; i += run_rows) visit(row(i), run_rows * row_bytes());
  }
};

// Verifies one row's checksum and converts its values to FP32, which is exact for every type but FP64.
void read_row(const RowBlock& block, std::uint64_t index, float* values);

// Whether no value is NaN or infinity. The type must not be FP64.
bool all_finite(const std::byte* values, std::size_t count, DType dtype);
bool all_finite(const RowBlock& block);
inline bool all_finite(std::span<const float> values) {
  return all_finite(std::as_bytes(values).data(), values.size(), DType::kF32);
}

}  // namespace hrxdb
