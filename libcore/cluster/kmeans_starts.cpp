// Chooses the initial centroids ("starts"), by sampling or by k-means++. k-means++ draws each start with a
// probability proportional to its squared distance from the nearest start so far.
//
// One pass over the rows for each start would leave a GPU mostly idle. So rows are drawn by their distances
// as of the last pass, which can only be too large, and a draw is accepted with probability (true distance /
// old distance). This rejection sampling gives exactly the same distribution.
#include <algorithm>

#include "base/random.h"
#include "cluster/kmeans.h"
#include "kernels/contract/exact_score.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb {
namespace {

// Reaching either limit triggers the next pass over the rows.
constexpr std::size_t kMaxFreshStarts = 256;
constexpr unsigned kMaxRejections = 256;

class PlusPlus {
 public:
  PlusPlus(Points& points, std::uint64_t seed) : points_{points}, random_{seed} {}

  std::vector<float> choose(std::uint32_t k) {
    load(points_.sample(1, random_.word()).front());
    accept();
    while (starts_.size() < std::size_t{k} * dims_) {
      run_pass();
      // If every row coincides with a start, the remaining starts can only be duplicates.
      while (totals_.back() == 0 && starts_.size() < std::size_t{k} * dims_) accept();
      draw_until_stale(k);
    }
    return starts_;
  }

 private:
  void load(std::uint64_t row) {
    points_.gather({&row, 1}, drawn_);
    std::ranges::copy(drawn_, wide_drawn_.begin());
  }

  void accept() {
    starts_.insert(starts_.end(), drawn_.begin(), drawn_.end());
    fresh_.push_back(wide_drawn_);
  }

  void run_pass() {
    const std::span scores = points_.assigner->assign(std::span{starts_}.last(fresh_.size() * dims_)).scores;
    fresh_.clear();
    double total = 0;
    for (std::size_t row = 0; row < scores.size(); ++row) {
      distances_[row] = std::min(distances_[row], scores[row]);
      totals_[row] = total += distances_[row];
    }
  }

  void draw_until_stale(std::uint32_t k) {
    unsigned rejections = 0;
    while (starts_.size() < std::size_t{k} * dims_ && fresh_.size() < kMaxFreshStarts &&
           rejections < kMaxRejections) {
      const double mark = (1 - random_.share()) * totals_.back();
      const auto row = static_cast<std::uint64_t>(std::ranges::lower_bound(totals_, mark) - totals_.begin());
      load(row);
      if (is_beyond(random_.share() * distances_[row])) {
        accept();
      } else {
        ++rejections;
      }
    }
  }

  // Whether the drawn row is further than `distance` from every start chosen since the last pass.
  [[nodiscard]] bool is_beyond(double distance) const {
    // Between unit vectors, the cosine distance is half of the squared one.
    const double squared = kernels::is_cosine(points_.metric) ? 2 * distance : distance;
    return std::ranges::all_of(fresh_, [&](const std::vector<double>& start) {
      return kernels_.exact_distance(start.data(), wide_drawn_.data(), dims_) > squared;
    });
  }

  Points& points_;
  Random random_;
  const std::uint32_t dims_ = points_.corpus.dims();
  const kernels::cpu::Kernels& kernels_ = *kernels::cpu::supported_kernels().front();

  std::vector<float> starts_;
  std::vector<std::vector<double>> fresh_;  // The starts chosen since the last pass.
  std::vector<float> distances_ = std::vector<float>(points_.corpus.rows(), kernels::kLargestFloat);
  std::vector<double> totals_ = std::vector<double>(points_.corpus.rows());  // Prefix sums of distances_.
  std::vector<float> drawn_ = std::vector<float>(dims_);
  std::vector<double> wide_drawn_ = std::vector<double>(kernels::cpu::padded_dims(dims_));
};

}  // namespace

std::vector<float> choose_starts(Points& points, const KMeansOptions& options, Parallel& parallel) {
  if (options.starts == Starts::kPlusPlus) return PlusPlus{points, options.seed}.choose(options.k);
  std::vector<float> starts(std::size_t{options.k} * points.corpus.dims());
  const std::vector<std::uint64_t> rows = points.sample(options.k, options.seed);
  // In parallel, because each row of a mapped file costs a page fault.
  parallel.for_each(rows.size(), [&, dims = points.corpus.dims()](std::size_t i, unsigned) {
    points.gather({&rows[i], 1}, std::span{starts}.subspan(i * dims, dims));
  });
  return starts;
}

}  // namespace hrxdb
