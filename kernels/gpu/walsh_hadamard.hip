// The Walsh-Hadamard transform of each row of a matrix.
//
// The passes of a small stride stay within a piece of the matrix, which a block holds in shared memory. Each
// pass of a larger stride is a kernel.
#include "kernels/gpu/each.h"

namespace hrxdb::gpu {
namespace {

using kernels::WalshHadamard;

constexpr std::uint32_t kPieceValues = 4096;

HRXDB_DEVICE void mix_pair(float* values, std::uint32_t pair, std::uint32_t stride) {
  const std::uint32_t low = 2 * pair - (pair & (stride - 1));
  kernels::butterfly(values[low], values[low + stride]);
}

__global__ void near_passes_kernel(const WalshHadamard job, std::uint32_t size) {
  __shared__ float piece[kPieceValues];
  for (std::uint32_t first = blockIdx.x * kPieceValues; first < size; first += gridDim.x * kPieceValues) {
    const std::uint32_t count = smaller(kPieceValues, size - first);
    for (std::uint32_t i = threadIdx.x; i < count; i += blockDim.x) piece[i] = job.values[first + i];
    for (std::uint32_t stride = 1; stride < smaller(job.width, kPieceValues); stride *= 2) {
      __syncthreads();
      for (std::uint32_t pair = threadIdx.x; pair < count / 2; pair += blockDim.x)
        mix_pair(piece, pair, stride);
    }
    __syncthreads();
    for (std::uint32_t i = threadIdx.x; i < count; i += blockDim.x)
      job.transformed[first + i] = job.width <= kPieceValues ? job.finish(piece[i]) : piece[i];
  }
}

__global__ void far_pass_kernel(float* values, std::uint32_t size, std::uint32_t stride) {
  for_each_index(size / 2, [&](std::uint32_t pair) { mix_pair(values, pair, stride); });
}

__global__ void finish_kernel(const WalshHadamard job, std::uint32_t size) {
  for_each_index(size, [&](std::uint32_t i) { job.transformed[i] = job.finish(job.transformed[i]); });
}

}  // namespace

void walsh_hadamard(Queue queue, const WalshHadamard& job) {
  const auto size = static_cast<std::uint32_t>(job.rows * job.width);
  const std::uint64_t pieces = kernels::ceil_div(size, kPieceValues);
  launch(near_passes_kernel, grid_for(queue, pieces * kArrayThreads), queue, job, size);
  if (job.width <= kPieceValues) return;
  for (std::uint32_t stride = kPieceValues; stride < job.width; stride *= 2)
    launch(far_pass_kernel, grid_for(queue, size / 2), queue, job.transformed, size, stride);
  launch(finish_kernel, grid_for(queue, size), queue, job, size);
}

}  // namespace hrxdb::gpu
