// Computes the predictions of PruningModel from the tail of the normal distribution.
#include "backend/pruning_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hrxdb::backend {

double share_above(double deviations) { return std::erfc(deviations / std::numbers::sqrt2) / 2; }

double deviations_for(double share) {
  double low = -8;
  double high = 8;
  while (high - low > 1e-3) (share_above((low + high) / 2) > share ? low : high) = (low + high) / 2;
  return low;
}

PruningModel::PruningModel(std::uint64_t rows, std::uint32_t dims)
    : rows_{static_cast<double>(rows)}, gap_per_error_{std::sqrt(dims)} {}

double PruningModel::survivors(kernels::Encoding encoding, std::uint64_t k) const {
  return rows_ * share_above(floor_for(k) - gap_per_error_ * info(encoding).typical_error);
}

double PruningModel::floor_for(std::uint64_t k) const {
  if (std::exchange(last_k_, k) != k) last_floor_ = deviations_for(static_cast<double>(k) / rows_);
  return last_floor_;
}

void PruningModel::observe(kernels::Encoding encoding, std::uint64_t k, double survivors) {
  constexpr double kLearningRate = 0.3;
  const double gap = floor_for(k) - deviations_for(survivors / rows_);
  gap_per_error_ += kLearningRate * (std::max(gap, 0.0) / info(encoding).typical_error - gap_per_error_);
}

}  // namespace hrxdb::backend
