// The rounds of Lloyd's algorithm: assign the rows, move each centroid to its mean, and refill empty
// clusters.
#include "cluster/kmeans.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <queue>
#include <utility>

#include "base/errors.h"
#include "base/unit_length.h"
#include "kernels/contract/exact_score.h"

namespace hrxdb {
namespace {

// The objective is summed in blocks of this many rows, so its bits do not depend on the threads.
constexpr std::size_t kBlockRows = 1 << 16;

// The fixed-point scale: the largest power of two at which the sum of all rows fits in 63 bits.
double choose_scale(const Points& points) {
  int exponent = 0;
  std::frexp(kernels::is_cosine(points.metric) ? 1 : std::sqrt(points.longest_squares), &exponent);
  return std::ldexp(1, 62 - static_cast<int>(std::bit_width(points.corpus.rows())) - exponent);
}

class Lloyd {
 public:
  Lloyd(Points& points, std::vector<float> starts, Parallel& parallel)
      : points_{points}, parallel_{parallel}, centroids_{std::move(starts)} {
    points_.assigner->start_sums(k_, scale_);
  }

  RoundReport assign(std::uint32_t round) {
    assignment_ = points_.assigner->assign(centroids_);
    RoundReport report{round, sum_scores(), assignment_.moved, 0, centroids_};
    if (std::isinf(report.objective)) expect_finite_scores(points_, assignment_.scores);
    for (std::uint32_t cluster = 0; cluster < k_; ++cluster) report.empty += size_of(cluster) == 0 ? 1 : 0;
    return report;
  }

  void update(std::uint32_t empty) {
    parallel_.for_each(parallel_.size(), [&](std::size_t share, unsigned) {
      for (std::size_t cluster = share; cluster < k_; cluster += parallel_.size()) move_to_mean(cluster);
    });
    if (empty != 0) repair(empty);
  }

  KMeansResult finish() {
    points_.assigner->start_sums(0, 0);
    return {std::move(centroids_), assignment_.labels, assignment_.scores};
  }

 private:
  [[nodiscard]] std::span<const std::int64_t> sums_of(std::size_t cluster) const {
    return assignment_.sums.subspan(cluster * (dims_ + 1), dims_);
  }
  [[nodiscard]] std::int64_t size_of(std::size_t cluster) const {
    return assignment_.sums[cluster * (dims_ + 1) + dims_];
  }
  [[nodiscard]] std::span<float> centroid(std::size_t cluster) {
    return {&centroids_[cluster * dims_], dims_};
  }

  [[nodiscard]] double sum_scores() const {
    const std::span scores = assignment_.scores;
    std::vector<double> sums(kernels::ceil_div(scores.size(), kBlockRows));
    parallel_.for_each_slice(scores.size(), kBlockRows, [&](Slice block, unsigned) {
      const std::span own = scores.subspan(block.begin, block.size());
      sums[block.begin / kBlockRows] = std::accumulate(own.begin(), own.end(), 0.0);
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  void move_to_mean(std::size_t cluster) {
    const std::span sums = sums_of(cluster);
    const bool spherical = kernels::is_cosine(points_.metric);
    // Unit vectors that sum to zero have no mean direction, so keep the old centroid.
    const bool cancel = spherical && std::ranges::all_of(sums, [](std::int64_t sum) { return sum == 0; });
    if (size_of(cluster) == 0 || cancel) return;
    const double divisor = scale_ * static_cast<double>(size_of(cluster));
    std::ranges::transform(sums, centroid(cluster).begin(), [&](std::int64_t sum) {
      return static_cast<float>(static_cast<double>(sum) / divisor);
    });
    if (spherical) scale_to_unit_length(centroid(cluster));
  }

  // Moves each empty cluster's centroid to one of the rows that are furthest from their own centroid.
  void repair(std::uint32_t empty) {
    using Stray = std::pair<float, std::uint64_t>;  // The negated score, and the row.
    std::priority_queue<Stray> strays;
    for (std::uint64_t row = 0; row < assignment_.labels.size(); ++row) {
      const Stray stray{-assignment_.scores[row], row};
      if (stray.first == 0 || (strays.size() == empty && stray > strays.top()) ||
          size_of(assignment_.labels[row]) == 1) {
        continue;
      }
      strays.push(stray);
      if (strays.size() > empty) strays.pop();
    }
    for (std::size_t cluster = 0; !strays.empty(); ++cluster) {
      if (size_of(cluster) != 0) continue;
      points_.gather({&strays.top().second, 1}, centroid(cluster));
      strays.pop();
    }
  }

  Points& points_;
  Parallel& parallel_;
  std::vector<float> centroids_;
  const std::size_t dims_ = points_.corpus.dims();
  const std::uint32_t k_ = static_cast<std::uint32_t>(centroids_.size() / dims_);
  const double scale_ = choose_scale(points_);
  backend::Assignment assignment_;
};

}  // namespace

KMeansResult cluster(Points& points, const KMeansOptions& options, Parallel& parallel) {
  if (points.usable_rows < options.k) {
    throw data_error(
        fmt::format("{} has {} rows that can be clustered, but {} centroids need at least as many",
                    points.corpus.name(), points.usable_rows, options.k));
  }
  const RoundReport* const earlier = options.resume_after;
  Lloyd lloyd{points,
              earlier != nullptr ? std::vector(earlier->centroids.begin(), earlier->centroids.end())
                                 : choose_starts(points, options, parallel),
              parallel};
  // Repeating the earlier round restores the labels, which the next needs to count the rows that move.
  if (earlier != nullptr) lloyd.update(lloyd.assign(earlier->round).empty);
  for (std::uint32_t round = earlier != nullptr ? earlier->round + 1 : 0;; ++round) {
    points.assigner->expect_assignments(options.rounds - round + 1);
    RoundReport report = lloyd.assign(round);
    report.is_last = round == options.rounds || report.moved == 0;
    if (options.on_round) options.on_round(report);
    if (report.is_last) return lloyd.finish();
    lloyd.update(report.empty);
  }
}

}  // namespace hrxdb
