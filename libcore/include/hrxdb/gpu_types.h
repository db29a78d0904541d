// The plain values of hrxdb/gpu.h: handles, and descriptions of data that lies in a GPU's memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hrxdb/types.h"

namespace hrxdb {

using GpuStream = void*;  // A cudaStream_t or hipStream_t. Null is the default stream.
using GpuEvent = void*;   // A cudaEvent_t or hipEvent_t.

// Stands where there is no row: past the end of a list, or for a key that a table lacks.
inline constexpr std::uint64_t kNoRow = UINT64_MAX;

// Row-major values, each aligned to its size.
struct GpuMatrix {
  const void* values = nullptr;
  DType dtype = DType::kF32;
  std::uint64_t rows = 0;
  std::uint32_t columns = 0;
  std::size_t stride_bytes = 0;  // From one row to the next. 0 if there is no gap.
};

// Consecutive rows of a corpus as they lie on the GPU, for the caller's kernels to read.
struct GpuSegment {
  // FP16 for FP16 and 8-bit rows, FP32 for the others, or bytes of packed bits. Each row starts at a multiple
  // of 16 bytes, and is padded with zeros to the stride, which is never 0.
  GpuMatrix vectors;
  // Each row's Σx², as the exact score has it; NaN for a bad row. Null for packed bits.
  const double* squared_norms = nullptr;
  std::uint64_t first_row = 0;
  // Both arrays go on, with zeros, to this many rows: a multiple of 128, unless hrxdb did not copy the rows.
  std::uint64_t readable_rows = 0;
};

// Copies rows out of a corpus. One that the corpus lacks, such as kNoRow, comes out as NaN.
struct GpuGather {
  const std::uint64_t* rows = nullptr;
  std::uint64_t count = 0;
  void* values = nullptr;        // For count x dims() values.
  DType dtype = DType::kF32;     // Or kF16, rounded to nearest. Packed bits come as kU8, and zeros for NaN.
  std::size_t stride_bytes = 0;  // As in a GpuMatrix. A gap is left as it is.
  bool normalize = false;        // Scales each row to length 1, if it has any.
};

// Why a query has no hits.
enum class GpuStatus : std::uint32_t {
  kOk,
  kNotFinite,  // It holds NaN or infinity.
  kZero,       // It is all zeros, under a cosine metric.
  kOverflow,   // A hit's score is too large for FP32.
};

}  // namespace hrxdb
