// The part of HIP's kernel language that hrxdb uses, over the fibers of fibers.h.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "fibers.h"
#include "hip/hip_runtime_api.h"
#include "matrix_cores.h"

namespace emulator {
void launch(unsigned blocks, unsigned threads, std::size_t shared_bytes, const std::function<void()>& kernel);
}

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ thread_local  // A host thread runs one block at a time.

#define threadIdx (emulator::place.thread)
#define blockIdx (emulator::place.block)
#define blockDim (emulator::place.block_size)
#define gridDim (emulator::place.grid_size)
#define warpSize (emulator::kWaveLanes)

struct alignas(16) uint4 {
  std::uint32_t x, y, z, w;
};

struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(8) float2 {
  float x, y;
};

template <typename Kernel, typename... Arguments>
void hipLaunchKernelGGL(Kernel kernel, unsigned blocks, unsigned threads, std::size_t shared_bytes,
                        hipStream_t, const Arguments&... arguments) {
  emulator::launch(blocks, threads, shared_bytes, [&] { kernel(arguments...); });
}

inline void __syncthreads() { emulator::await_block(); }

#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_wave_barrier() emulator::ballot(false)

inline std::uint64_t __ballot(int vote) { return emulator::ballot(vote != 0); }

template <typename T>
T __shfl(T value, int lane, int width) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulator::shuffle(bits, static_cast<unsigned>(lane), static_cast<unsigned>(width));
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <typename T>
T __shfl_xor(T value, int mask, int width) {
  return __shfl(value, static_cast<int>(threadIdx.x) % width ^ mask, width);
}

inline int __popc(std::uint32_t bits) { return std::popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clzll(long long bits) { return std::countl_zero(static_cast<std::uint64_t>(bits)); }

// Fibers only switch when they wait, so plain updates are atomic.
template <typename T>
T atomicAdd(T* address, T value) {
  return std::exchange(*address, *address + value);
}
template <typename T>
T atomicAnd(T* address, T value) {
  return std::exchange(*address, *address & value);
}
template <typename T>
T atomicOr(T* address, T value) {
  return std::exchange(*address, *address | value);
}
template <typename T>
T atomicMin(T* address, T value) {
  return std::exchange(*address, T{std::min(*address, value)});
}
template <typename T>
T atomicMax(T* address, T value) {
  return std::exchange(*address, T{std::max(*address, value)});
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
