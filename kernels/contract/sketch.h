// Certified sketches: 8-bit and 4-bit codes of the rows, each with a proven bound on its error.
//
// Embeddings tend to share one direction, the corpus's `axis`, and to keep their energy in a few
// coordinates. Both waste a uniform grid. So a vector is scaled to length 1, its part `along` the axis is
// kept as a number, and the rest is rotated until its coordinates look alike:
//
//   x / |x| = along_x * axis + y        u = along_u * axis + p        u·x / |x| = along_u * along_x + Ry·Rp
//
// A row's code c stands for Ry = step * c + e, and a query's code g for zoom * Rp = query_step * g + f, where
// zoom is chosen so that |zoom * Rp| <= 1 and |f| <= query_residual. Then
//
//   zoom * Ry·Rp = step * query_step * c·g  +  e·(zoom * Rp)  +  step * c·f
//
// The integer product c·g is exact, and by Cauchy-Schwarz the other two terms are within
// |e| + |step * c| * query_residual, which is measured for each row. So a sketch scan bounds zoom * merit
// (see bound.h), with one more term for the axis. The same codes serve every metric.
//
// The rounding of all this in FP32 adds kSketchMargin. With `along` summed in FP64, the split along the
// axis is off by under 2^-20, which zoom magnifies at most kMaxZoom times; each of the rotation's at most
// 16 passes adds 2^-23 of a length.
#pragma once

#include "kernels/contract/bound.h"
#include "kernels/contract/portable.h"

namespace hrxdb::kernels {

inline constexpr float kSketchMargin = 0x1p-14F;
// Covers the root of an FP32 sum of squares, in any order, where a length must not be underestimated.
inline constexpr float kLengthMargin = 1 + 0x1p-8F;

// The length of a code. The rotation spreads a vector over the padding too.
HRXDB_SHARED constexpr std::uint32_t sketch_dims(std::uint32_t dims) { return round_up(dims, 32U); }

// The rotation R flips signs, then makes rotation_passes() passes of
//
//   out[2i] = (in[i] + in[i + n/2]) / √2        out[2i + 1] = (in[i] - in[i + n/2]) / √2
//
// Each pass is orthogonal for any even n, and for a power of two they make the Walsh-Hadamard transform.
// Stored sketches depend on these signs and passes, and their errors on query_residual(): it may never grow.
HRXDB_SHARED constexpr bool flips_sign(std::uint32_t coordinate) {
  std::uint32_t mixed = (coordinate + 1) * 0x9E3779B9U;
  mixed = (mixed ^ mixed >> 15) * 0x85EBCA6BU;
  return ((mixed ^ mixed >> 13) * 0xC2B2AE35U >> 31) != 0;
}

HRXDB_SHARED constexpr unsigned rotation_passes(std::uint32_t length) {
  unsigned passes = 0;
  while (1U << passes < length) ++passes;
  return passes;
}

// The passes may leave out their division, and multiply by this once.
HRXDB_SHARED double rotation_scale(std::uint32_t length) {
  return 1 / std::sqrt(static_cast<double>(1U << rotation_passes(length)));
}

// Every code is a signed byte. An 8-bit one is any of -127 to 127. A 4-bit one is 16n + 8, for n from
// -8 to 7, so that only its high nibble is stored and the levels lie evenly about zero.
HRXDB_SHARED int quantise(unsigned bits, float steps) {
  if (bits == 8) return static_cast<int>(std::rint(std::fmin(std::fmax(steps, -127.0F), 127.0F)));
  return 16 * static_cast<int>(std::fmin(std::fmax(std::floor(steps / 16), -8.0F), 7.0F)) + 8;
}

// 8 bits span the largest value. 4 bits are better spent on the bulk, with the levels that are best for
// a normal distribution, 0.335 deviations apart; what that clips is counted in the residual.
HRXDB_SHARED float row_step(unsigned bits, float largest, float squares, std::uint32_t length) {
  const float step =
      bits == 8 ? largest / 127 : 0.335F / 16 * std::sqrt(squares / static_cast<float>(length));
  return std::fmax(step, 0x1p-40F);
}

// All queries share one grid, so that a scan needs no scale for each. It spans the largest coordinate
// of all but a few rotated unit vectors in a thousand. The number of passes stands in for a logarithm,
// which would differ from one device to the next.
HRXDB_SHARED float query_step(std::uint32_t length) {
  return std::sqrt(2 * static_cast<float>(rotation_passes(length)) / static_cast<float>(length)) / 127;
}

// A little over the usual length of the rounding error on that grid.
HRXDB_SHARED float query_residual(std::uint32_t length) {
  return query_step(length) * (std::sqrt(static_cast<float>(length) / 12) + 0.2F) * kLengthMargin;
}

// The squares are of the residual f, in steps.
HRXDB_SHARED bool query_code_fits(float residual_squares, std::uint32_t length) {
  return std::sqrt(residual_squares) * query_step(length) * kLengthMargin <= query_residual(length);
}

// The largest zoom at which a query's rotated rest has a length of at most 1 and lies within the grid.
// Multiply it by kZoomRetry until the code fits, which a small enough vector's always does.
HRXDB_SHARED float first_zoom(float largest, float squares, std::uint32_t length) {
  const float extent = std::fmax(std::sqrt(squares) * kLengthMargin, largest / (127 * query_step(length)));
  return 1 / std::fmax(extent, 1 / kMaxZoom);
}
inline constexpr float kZoomRetry = 0.99F;

// The squared lengths of a code and of what rounding it lost, both in units of the code's step.
struct CodeSquares {
  float residual = 0;
  float code = 0;
};

// What is kept beside a row's code.
struct alignas(16) SketchRow {
  float norm = 0;   // |x|, held within FP32's normal range. 0 for a zero row, and NaN for a bad one.
  float along = 0;  // Of x / |x|.
  float step = 0;
  float error = 0;  // The bound on the two terms that the scan leaves out.
};

// The squares are of the residual e, and of the code, both in steps.
HRXDB_SHARED SketchRow sketch_row(double norm, double along, float step, float residual_squares,
                                  float code_squares, std::uint32_t length) {
  const double held = norm > kLargestFloat ? kLargestFloat : norm > 0 && norm < 0x1p-126 ? 0x1p-126 : norm;
  const float error = std::sqrt(residual_squares) + std::sqrt(code_squares) * query_residual(length);
  return {static_cast<float>(held), static_cast<float>(along), step,
          step * error * kLengthMargin + kSketchMargin};
}

// For a scan whose dot product is c·g.
HRXDB_SHARED BoundCoeffs sketch_coeffs(Metric metric, const SketchRow& row, float query_step) {
  if (is_cosine(metric)) {
    return row.norm > 0 ? BoundCoeffs{row.step * query_step, row.error + kMargin, 0, row.along}
                        : BoundCoeffs{};
  }
  if (!(row.norm >= 0)) return {};
  const double unit = static_cast<double>(row.step * query_step) * row.norm;
  BoundCoeffs coeffs = row_coeffs(metric, row.norm, unit, row.error);
  if (coeffs.scale != 0) coeffs.along = row.along * row.norm;
  return coeffs;
}

}  // namespace hrxdb::kernels
