// scan_maxima: for MaxSim, bound each query vector's highest inner product with each document of a tile.
//
// Work    The matrix product of scan_panel, with the query vectors across the lanes. Each sum becomes a
//         bound while it is in its register, and only raises a maximum, so no product is ever stored.
// Layout  That of pack_rows. A group of rows may hold the vectors of several documents.
// Exact   The bounds are those of contract/bound.h for the inner product. A row with a scale of 0 gets its
//         slack alone.
// Tail    The last group repeats the last row, which changes no maximum.
// Limit   The rate of multiply-adds.
#pragma once

#include "kernels/cpu/scan_panel.h"

namespace hrxdb::kernels::cpu {

template <typename Isa, std::size_t kVectors>
HRXDB_KERNEL void scan_maxima_for(const Word* packed, TileCoeffs coeffs, std::size_t rows, std::uint32_t dims,
                                  const QueryPanel& panel, PanelMaxima maxima) {
  using Floats = typename Isa::Floats;
  for (std::size_t first = 0; first < rows; first += Isa::kGroupRows) {
    GroupSums<Isa, kVectors> group;
    packed = group.multiply(packed, panel.words, dims);
#pragma GCC unroll 16
    for (std::size_t r = 0; r < Isa::kGroupRows; ++r) {
      const float scale = coeffs.scale[first + r];
      const Floats slack = broadcast<Isa>(coeffs.slack[first + r]);
      float* const highest = maxima.values + maxima.owners[first + r] * maxima.stride;
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v) {
        Floats dots = __builtin_convertvector(group.sums[r][v], Floats);
        // In FP32, the sums of a row that could not be scaled may be NaN.
        if (PanelFormat<Isa>::kValuesPerWord == 1 && scale == 0) dots = Floats{};
        const Floats bound = Isa::fma(dots, broadcast<Isa>(scale), slack);
        const auto before = load<Floats>(highest + v * Isa::kLanes);
        store(bound > before ? bound : before, highest + v * Isa::kLanes);
      }
    }
  }
}

template <typename Isa>
void scan_maxima(const Word* packed, TileCoeffs coeffs, std::size_t rows, std::uint32_t dims,
                 const QueryPanel& panel, PanelMaxima maxima) {
  constexpr std::size_t kVectors = Isa::kPanelVectors;
  const bool half_empty = panel.count <= kVectors / 2 * Isa::kLanes;
  const auto scan = half_empty ? scan_maxima_for<Isa, kVectors / 2> : scan_maxima_for<Isa, kVectors>;
  scan(packed, coeffs, rows, dims, panel, maxima);
}

}  // namespace hrxdb::kernels::cpu
