// Estimates how many rows a sketch (a quantised copy of the corpus) will rule out, so that a back end can
// choose the sketch that makes a search quickest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/contract/encoding.h"

namespace hrxdb::backend {

// The share of a normal distribution that lies more than `deviations` above its mean, and the inverse of
// that.
double share_above(double deviations);
double deviations_for(double share);

// Predicts how many rows survive a scan of a sketch and must be rescored exactly.
//
// Scores are assumed to be normally distributed. A row survives if its score is within the sketch's error
// bound of the k-th best score; that gap is measured in standard deviations. For random rows it follows from
// the dimension. Real data prunes better, and observe() learns by how much.
class PruningModel {
 public:
  PruningModel(std::uint64_t rows, std::uint32_t dims);

  // The expected number of rows that one query must rescore.
  [[nodiscard]] double survivors(kernels::Encoding encoding, std::uint64_t k) const;
  void observe(kernels::Encoding encoding, std::uint64_t k, double survivors);

 private:
  // The k-th best score, in standard deviations. Each search asks for it many times.
  [[nodiscard]] double floor_for(std::uint64_t k) const;

  double rows_;
  double gap_per_error_;
  mutable std::uint64_t last_k_ = 0;
  mutable double last_floor_ = 0;
};

// Returns {seconds(sketch), sketch} for every sketch, quickest first. Ties go to the more precise sketch.
template <typename Seconds>
auto rank_sketches(const Seconds& seconds) {
  std::array<std::pair<double, kernels::Encoding>, kernels::kSketches.size()> ranked;
  std::ranges::transform(kernels::kSketches, ranked.begin(),
                         [&](kernels::Encoding sketch) { return std::pair{seconds(sketch), sketch}; });
  std::ranges::sort(
      ranked, {}, [](const auto& entry) { return std::pair{entry.first, info(entry.second).typical_error}; });
  return ranked;
}

}  // namespace hrxdb::backend
