// The rows and sums of k-means. The sums are integers, so they do not depend on the order in which rows are
// added, and a row that leaves a cluster takes out exactly what it put in.
#pragma once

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

}  // namespace hrxdb::kernels
