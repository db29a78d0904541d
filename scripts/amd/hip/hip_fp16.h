// Stands in for the one header of HIP 7 that scripts/check-amd cannot fetch. It has only what the kernels
// use.
#pragma once

#include <hip/hip_runtime.h>

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
using __half = _Float16;

__device__ inline __half __ushort_as_half(unsigned short bits) { return __builtin_bit_cast(__half, bits); }
__device__ inline unsigned short __half_as_ushort(__half half) {
  return __builtin_bit_cast(unsigned short, half);
}
__device__ inline __half __float2half_rn(float value) { return static_cast<__half>(value); }
__device__ inline float __half2float(__half half) { return half; }
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
