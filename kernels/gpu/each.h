// Helpers for the kernels of the column primitives: spreading threads over an array, and dividing up scratch.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/gpu/primitives.h"
#include "kernels/gpu/team.h"

namespace hrxdb::gpu {

inline constexpr unsigned kArrayThreads = 256;
inline constexpr unsigned kArrayBlocksPerProcessor = 8;
inline constexpr unsigned kValuesInFlight = 8;  // For each thread, which is enough to keep the memory busy.

// A thread for each piece of work, up to as many as can run at once. Kernels stride over the rest.
inline LaunchGrid grid_for(Queue queue, std::uint64_t threads) {
  const std::uint64_t blocks =
      larger<std::uint64_t>(1, kernels::ceil_div<std::uint64_t>(threads, kArrayThreads));
  return {smaller<std::uint64_t>(blocks, queue.processors * kArrayBlocksPerProcessor), kArrayThreads};
}

// Every size is at most kMaxArraySize, so an index that has stepped past it still fits.
HRXDB_DEVICE std::uint32_t length_of(const Array& array) {
  return static_cast<std::uint32_t>(array.length());
}

template <typename Visit>
HRXDB_DEVICE void for_each_index(std::uint32_t count, Visit visit) {
  for (std::uint32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    visit(i);
}

// Calls use(i, load(i)) for each index, with several loads under way at a time.
template <typename Load, typename Use>
HRXDB_DEVICE void for_each_loaded(std::uint32_t count, Load load, Use use) {
  constexpr std::uint32_t kBlockValues = kArrayThreads * kValuesInFlight;
  for (std::uint32_t first = blockIdx.x * kBlockValues + threadIdx.x; first < count;
       first += gridDim.x * kBlockValues) {
    decltype(load(0)) loaded[kValuesInFlight];
#pragma unroll
    for (unsigned j = 0; j < kValuesInFlight; ++j)
      loaded[j] = load(smaller(first + j * kArrayThreads, count - 1));
#pragma unroll
    for (unsigned j = 0; j < kValuesInFlight; ++j) {
      if (first + j * kArrayThreads < count) use(first + j * kArrayThreads, loaded[j]);
    }
  }
}

inline LaunchGrid grid_for_loading(Queue queue, std::uint64_t count) {
  return grid_for(queue, kernels::ceil_div<std::uint64_t>(count, kValuesInFlight));
}

// Casts a pointer to the type that 64-bit atomics take.
HRXDB_DEVICE Key* atomic(std::uint64_t* word) { return reinterpret_cast<Key*>(word); }

template <typename T>
__global__ void fill_kernel(T* values, std::size_t count, T value) {
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    values[i] = value;
}

template <typename T>
void fill(Queue queue, T* values, std::size_t count, T value = {}) {
  launch(fill_kernel<T>, grid_for(queue, count), queue, values, count, value);
}

// Hands out the parts of a scratch buffer. Over a null one, it only adds up their sizes.
class ScratchParts {
 public:
  explicit ScratchParts(void* scratch) : scratch_{static_cast<std::byte*>(scratch)} {}

  template <typename T = std::byte>
  T* take(std::size_t count) {
    std::byte* part = scratch_ == nullptr ? nullptr : scratch_ + bytes_;
    bytes_ += kernels::round_up(count * sizeof(T), kAlignment);
    return reinterpret_cast<T*>(part);
  }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t kAlignment = 256;

  std::byte* scratch_;
  std::size_t bytes_ = 0;
};

}  // namespace hrxdb::gpu
