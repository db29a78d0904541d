// The numbers that scan_panel multiplies: rows and queries at a common length, in 32-bit words.
//
// A word is one FP32 value, or two 16-bit integers where the instruction set multiplies such pairs, which
// doubles the rate. At length kLength no value overflows 16 bits, and by Cauchy-Schwarz no sum of products
// overflows 32. The sums are then exact, and all the error is that of rounding to whole numbers: each
// vector moves by at most sqrt(dims) / 2.
#pragma once

#include <cmath>
#include <type_traits>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/vectors.h"

namespace hrxdb::kernels::cpu {

template <typename Isa>
struct FloatFormat {
  using Floats = typename Isa::Floats;
  using Value = float;  // One word.
  using Vector = Floats;
  static constexpr std::size_t kValuesPerWord = 1;
  static constexpr float kLength = 1;

  static float error(std::uint32_t dims) { return sum_error(dims); }
  HRXDB_KERNEL static Floats pack(Floats values) { return values; }
  HRXDB_KERNEL static Vector multiply_add(Vector a, Vector b, Vector sums) { return Isa::fma(a, b, sums); }
};

template <typename Isa>
struct PairFormat {
  using Floats = typename Isa::Floats;
  using Value = std::int32_t;
  using Vector = typename Isa::Ints;
  static constexpr std::size_t kValuesPerWord = 2;
  static constexpr float kLength = 32000;  // Leaves room for the error of the row's norm.

  // The extra 1% covers the error of the row's norm, and the product of the two vectors' rounding errors.
  static float error(std::uint32_t dims) { return 1.01F * std::sqrt(static_cast<float>(dims)) / kLength; }
  HRXDB_KERNEL static auto pack(Floats values) { return Isa::round_to_int16(values); }
  HRXDB_KERNEL static Vector multiply_add(Vector a, Vector b, Vector sums) {
    return Isa::add_pair_products(a, b, sums);
  }
};

template <typename Isa>
using PanelFormat =
    std::conditional_t<requires { &Isa::add_pair_products; }, PairFormat<Isa>, FloatFormat<Isa>>;

template <typename Isa>
Precision panel_precision(std::uint32_t dims) {
  using Format = PanelFormat<Isa>;
  constexpr float kScalingError = 0x1p-21F;  // Eight roundings, on the way to kLength and back.
  return {.unit_per_norm = 1 / (Format::kLength * Format::kLength),
          .dot_error = Format::error(dims) + kScalingError,
          .squares_error = sum_error(dims)};
}

}  // namespace hrxdb::kernels::cpu
