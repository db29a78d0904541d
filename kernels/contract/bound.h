// Why a scan may drop a row: an upper bound on its merit lies under the query's floor.
//
// With u = q / |q|, every metric ranks rows as this merit does, higher being better:
//
//   cosine, cosine-distance   u·x / |x|              = cosine
//   ip                        u·x                    = score / |q|
//   l2, l2sq                  u·x - |x|² / (2 |q|)   = (|q|² - distance²) / (2 |q|)
//
// (A zero query takes u = 0 and divides by 1.) A scan computes `dot`, an estimate of u·x in units of its
// own, and promises |dot * unit - u·x| <= error * |x|. A few numbers for each row then turn `dot` into the
// bound, whatever the metric:
//
//   merit <= dot * row.scale + row.slack + row.bias * query.weight
//
// That line is itself evaluated in FP32, from rounded coefficients. Each of its roundings, and the FP64 error
// of the exact score, is a small multiple of 2^-24 of |x| or of the bias term, and kMargin covers their sum.
// Norms outside [kTinyNorm, kHugeNorm] could underflow or overflow there, so such rows and queries get a
// looser bound or none, and the exact score decides.
#pragma once

#include "kernels/contract/exact_score.h"
#include "kernels/contract/key.h"
#include "kernels/contract/portable.h"

namespace hrxdb::kernels {

inline constexpr float kMargin = 0x1p-20F;
inline constexpr float kTinyNorm = 0x1p-40F;
inline constexpr float kHugeNorm = 0x1p40F;

// A scan may bound a multiple of the merit, `zoom` times it, if that suits its query's code (sketch.h).
inline constexpr float kMaxZoom = 32;

// The floor under which only ineligible rows fall.
inline constexpr float kNoFloor = -kLargestFloat;

struct alignas(16) BoundCoeffs {
  float scale = 0;
  float slack = -kInfinity;  // The default is a row that is not eligible.
  float bias = 0;
  float along = 0;  // Only for sketches.
};

HRXDB_SHARED bool is_eligible(const BoundCoeffs& row) { return row.slack > -kInfinity; }

// For a row of finite values. `norm` is |x|; whatever error it has beyond 2^-23 of itself belongs in
// `error`, and twice that, as a share of the norm, in `square_error`.
HRXDB_SHARED BoundCoeffs row_coeffs(Metric metric, double norm, double unit, float error,
                                    float square_error = 0) {
  if (is_cosine(metric)) {
    if (norm == 0) return {};
    return {static_cast<float>(unit / norm), error + kMargin, 0};
  }
  if (norm > kHugeNorm) return {0, kInfinity, 0};
  if (norm < kTinyNorm) return {0, 2 * kMaxZoom * kTinyNorm, 0};
  const auto length = static_cast<float>(norm);
  const float bias = is_euclidean(metric) ? -0.5F * (1 - kMargin - square_error) * length * length : 0;
  return {static_cast<float>(unit), (error + kMargin) * length, bias};
}

// |q|, or 1 for a zero query.
HRXDB_SHARED double query_length(double query_squares) {
  return query_squares > 0 ? std::sqrt(query_squares) : 1;
}

HRXDB_SHARED bool has_floor(Metric metric, double query_squares) {
  const double length = query_length(query_squares);
  return !is_euclidean(metric) || (length >= kTinyNorm && length <= kHugeNorm);
}

HRXDB_SHARED float query_weight(Metric metric, double query_squares) {
  const bool weighted = is_euclidean(metric) && has_floor(metric, query_squares);
  return weighted ? static_cast<float>(1 / query_length(query_squares)) : 0;
}

HRXDB_SHARED float merit_bound(float dot, const BoundCoeffs& row, float weight) {
  return std::fma(dot, row.scale, std::fma(row.bias, weight, row.slack));
}

HRXDB_SHARED float merit_bound(float dot, const BoundCoeffs& row, float weight, float along) {
  return std::fma(row.along, along, merit_bound(dot, row, weight));
}

// The floor for a query whose k-th best score so far is `score`.
//
// A slightly worse row can round to the same FP32 score and then win on its row number, so the floor
// is the merit of the next worse FP32 score, rounded down.
HRXDB_SHARED float merit_floor(Metric metric, float score, double query_squares, float zoom = 1) {
  const float value = oriented(metric, score);
  if (value <= -kLargestFloat || !has_floor(metric, query_squares)) return kNoFloor;
  const double worse = oriented(metric, from_ordered_bits(ordered_bits(value == 0 ? -0.0F : value) - 1));

  double merit = metric == Metric::kCosineDistance ? 1 - worse : worse;
  if (metric == Metric::kInnerProduct) merit = worse / query_length(query_squares);
  if (is_euclidean(metric)) {
    // The subtraction may cancel, so the FP64 error of each side is allowed for first.
    const double squared = metric == Metric::kL2 ? worse * worse : worse;
    merit = (query_squares * (1 - 0x1p-36) - squared * (1 + 0x1p-36)) / (2 * query_length(query_squares));
  }
  const double lowered = (merit - std::fabs(merit) * 0x1p-23) * zoom - 0x1p-126;
  return static_cast<float>(lowered < kNoFloor        ? kNoFloor
                            : lowered > kLargestFloat ? kLargestFloat
                                                      : lowered);
}

}  // namespace hrxdb::kernels
