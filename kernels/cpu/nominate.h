// From a tile's sums to its candidates: the bound of contract/bound.h, a vector at a time.
#pragma once

#include <bit>
#include <cmath>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/vectors.h"

namespace hrxdb::kernels::cpu {

template <typename Isa, Metric kMetric>
HRXDB_KERNEL bool make_terms_for(Precision precision, const float* squares, std::size_t rows,
                                 TileTerms terms) {
  unsigned odd_rows = 0;
  HRXDB_INDEPENDENT
  for (std::size_t row = 0; row < rows; ++row) {
    odd_rows += is_ordinary(squares[row]) ? 0 : 1;
    terms.set(row, precision.terms(kMetric, squares[row]));
  }
  return odd_rows == 0;
}

// With the metric a constant, the compiler vectorises the loop.
template <typename Isa>
bool make_terms(Metric metric, Precision precision, const float* squares, std::size_t rows, TileTerms terms) {
  const auto make = is_cosine(metric)      ? make_terms_for<Isa, Metric::kCosine>
                    : is_euclidean(metric) ? make_terms_for<Isa, Metric::kL2>
                                           : make_terms_for<Isa, Metric::kInnerProduct>;
  return make(precision, squares, rows, terms);
}

// A bit for each lane whose merit_bound() is not under the floor. NaN counts as not under: the dot
// product of a huge row may overflow, and such a row must still be rescored.
template <typename Isa, typename Floats = typename Isa::Floats>
HRXDB_KERNEL inline unsigned may_win(Floats dot, Floats scale, Floats slack, Floats bias, Floats weight,
                                     Floats floor) {
  return Isa::not_below(Isa::fma(dot, scale, Isa::fma(bias, weight, slack)), floor);
}

template <typename Isa>
HRXDB_KERNEL std::uint32_t nominate(const float* dots, TileTerms terms, std::size_t rows, float weight,
                                    float floor, std::uint32_t* candidates) {
  using Floats = typename Isa::Floats;
  std::uint32_t count = 0;
  for (std::uint32_t first = 0; first < rows; first += Isa::kLanes) {
    unsigned lanes = may_win<Isa>(load<Floats>(dots + first), load<Floats>(terms.scale + first),
                                  load<Floats>(terms.slack + first), load<Floats>(terms.bias + first),
                                  broadcast<Isa>(weight), broadcast<Isa>(floor));
    for (; lanes != 0; lanes &= lanes - 1) {
      const std::uint32_t row = first + static_cast<std::uint32_t>(std::countr_zero(lanes));
      if (row < rows) candidates[count++] = row;
    }
  }
  return count;
}

}  // namespace hrxdb::kernels::cpu
