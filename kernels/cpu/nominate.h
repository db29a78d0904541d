// Turns a tile's dot products into candidates, by testing the bound of contract/bound.h on vectors of rows.
#pragma once

#include <bit>
#include <cmath>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/vectors.h"

namespace hrxdb::kernels::cpu {

template <typename Isa, Metric kMetric>
HRXDB_KERNEL bool make_coeffs_for(Precision precision, const float* squares, std::size_t rows,
                                  TileCoeffs coeffs) {
  unsigned unusual_rows = 0;
  HRXDB_INDEPENDENT
  for (std::size_t row = 0; row < rows; ++row) {
    unusual_rows += is_ordinary(squares[row]) ? 0 : 1;
    coeffs.set(row, precision.coeffs(kMetric, squares[row]));
  }
  return unusual_rows == 0;
}

// With the metric a constant, the compiler vectorises the loop.
template <typename Isa>
bool make_coeffs(Metric metric, Precision precision, const float* squares, std::size_t rows,
                 TileCoeffs coeffs) {
  const auto make = is_cosine(metric)      ? make_coeffs_for<Isa, Metric::kCosine>
                    : is_euclidean(metric) ? make_coeffs_for<Isa, Metric::kL2>
                                           : make_coeffs_for<Isa, Metric::kInnerProduct>;
  return make(precision, squares, rows, coeffs);
}

// A bit for each lane whose merit_bound() is not under the floor. NaN counts as not under: the dot
// product of a huge row may overflow, and such a row must still be rescored.
template <typename Isa, typename Floats = typename Isa::Floats>
HRXDB_KERNEL inline unsigned may_win(Floats dot, Floats scale, Floats slack, Floats bias, Floats weight,
                                     Floats floor) {
  return Isa::not_below(Isa::fma(dot, scale, Isa::fma(bias, weight, slack)), floor);
}

template <typename Isa>
HRXDB_KERNEL std::uint32_t nominate(const float* dots, TileCoeffs coeffs, std::size_t rows, float weight,
                                    float floor, std::uint32_t* candidates) {
  using Floats = typename Isa::Floats;
  std::uint32_t count = 0;
  for (std::uint32_t first = 0; first < rows; first += Isa::kLanes) {
    unsigned lanes = may_win<Isa>(load<Floats>(dots + first), load<Floats>(coeffs.scale + first),
                                  load<Floats>(coeffs.slack + first), load<Floats>(coeffs.bias + first),
                                  broadcast<Isa>(weight), broadcast<Isa>(floor));
    for (; lanes != 0; lanes &= lanes - 1) {
      const std::uint32_t row = first + static_cast<std::uint32_t>(std::countr_zero(lanes));
      if (row < rows) candidates[count++] = row;
    }
  }
  return count;
}

}  // namespace hrxdb::kernels::cpu
