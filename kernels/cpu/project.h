// project: the dot products of some vectors with some directions, as a matrix product in FP32.
//
// Work    kGroupRows vectors meet half or all of a panel of directions (see contract/head.h) in registers.
// Exact   Each sum is a chain of fused multiply-adds in the order of the values, on every instruction set. So
//         the heads that hrxdb-ingest stores are the same on every CPU.
// Tail    The last block repeats the last vector.
// Limit   The rate of multiply-adds.
#pragma once

#include <cmath>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/vectors.h"

namespace hrxdb::kernels::cpu {

template <typename Isa, typename Floats = typename Isa::Floats>
HRXDB_KERNEL inline Floats fused_multiply_add(Floats a, Floats b, Floats c) {
  if constexpr (requires { Isa::kRoundsProducts; }) {
    for (std::size_t lane = 0; lane < Isa::kLanes; ++lane) c[lane] = std::fma(a[lane], b[lane], c[lane]);
    return c;
  }
  return Isa::fma(a, b, c);
}

template <typename Isa>
HRXDB_KERNEL void project_block(const Projection& job, std::size_t first_vector,
                                std::size_t first_direction) {
  using Floats = typename Isa::Floats;
  constexpr std::size_t kRows = Isa::kGroupRows;
  constexpr std::size_t kColumns = Isa::kPanelVectors;
  const float* line = job.directions + first_direction / kPanelDirections * kPanelDirections * job.dims +
                      first_direction % kPanelDirections;
  const float* vectors[kRows];
  for (std::size_t r = 0; r < kRows; ++r)
    vectors[r] = job.vectors + std::min(first_vector + r, job.vector_count - 1) * job.dims;

  Floats sums[kRows][kColumns] = {};
  for (std::size_t i = 0, dims = job.dims; i < dims; ++i, line += kPanelDirections) {
#pragma GCC unroll 16
    for (std::size_t r = 0; r < kRows; ++r) {
      const Floats value = broadcast<Isa>(vectors[r][i]);
#pragma GCC unroll 4
      for (std::size_t c = 0; c < kColumns; ++c)
        sums[r][c] = fused_multiply_add<Isa>(value, load<Floats>(line + c * Isa::kLanes), sums[r][c]);
    }
  }
#pragma GCC unroll 16
  for (std::size_t r = 0; r < kRows; ++r) {
    float* out = job.products + std::min(first_vector + r, job.vector_count - 1) * job.direction_count;
#pragma GCC unroll 4
    for (std::size_t c = 0; c < kColumns; ++c) store(sums[r][c], out + first_direction + c * Isa::kLanes);
  }
}

template <typename Isa>
void project(const Projection& job) {
  constexpr std::size_t kBlockDirections = Isa::kPanelVectors * Isa::kLanes;
  static_assert(kPanelDirections % kBlockDirections == 0);
  for (std::size_t direction = 0; direction < job.direction_count; direction += kBlockDirections) {
    for (std::size_t vector = 0; vector < job.vector_count; vector += Isa::kGroupRows)
      project_block<Isa>(job, vector, direction);
  }
}

}  // namespace hrxdb::kernels::cpu
