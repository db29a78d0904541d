// The rows and sums of k-means. The sums are integers, so they do not depend on the order in which rows are
// added, and a row that leaves a cluster takes out exactly what it put in.
#pragma once

#include "kernels/contract/bound.h"
#include "kernels/contract/exact_score.h"
#include "kernels/contract/portable.h"

namespace hrxdb::kernels {

// Whether a row with this Σx² can match. The sum is NaN for a row with NaN or infinity.
HRXDB_SHARED constexpr bool has_score(Metric metric, double squares) {
  return is_cosine(metric) ? squares > 0 : squares >= 0;
}

// The factor that converts a row to fixed point: `scale`, divided by the row's norm under a cosine metric.
HRXDB_SHARED double fixed_point_factor(Metric metric, double scale, double row_squares) {
  return is_cosine(metric) ? scale / std::sqrt(row_squares) : scale;
}

HRXDB_SHARED std::int64_t to_fixed_point(double value, double factor) {
  return static_cast<std::int64_t>(value * factor);
}

// Folds a row's distance from its own centroid into its coefficients (bound.h), for a scan whose queries are
// the centroids. Every centroid c that is no further away then reaches its floor:
//
//   l2sq              merit + distance / (2 |c|) >= |c| / 2   which is c's floor for a distance of 0
//   cosine-distance   merit - (1 - distance) >= 0             where c has a weight of 1 and a floor of 0
//
// A sketch's scan multiplies both sides by c's zoom. kMargin covers the new term's roundings, and the
// distances that round to the same FP32 value.
HRXDB_SHARED BoundCoeffs rival_coeffs(Metric metric, BoundCoeffs row, float distance) {
  if (distance > kHugeNorm * kHugeNorm) return {0, kInfinity, 0};
  row.bias += is_cosine(metric) ? distance - 1 + kMargin : distance * (0.5F + kMargin);
  return row;
}

}  // namespace hrxdb::kernels
