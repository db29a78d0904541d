// Estimates from earlier batches how deep a query's first search should go. A wrong guess costs only time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace hrxdb {

// A running estimate of a count of hits that is enough for nearly every query.
class CountEstimate {
 public:
  CountEstimate(std::uint64_t first, std::uint64_t most) : value_{first}, most_{most} {}

  [[nodiscard]] std::uint64_t value() const { return value_; }
  void observe(std::uint64_t count) { observed_.push_back(count); }

  // Updates the estimate from the counts observed since the last call. Extra depth costs every query a
  // little, and a second search costs one query a whole scan, so it aims at the 98th percentile. It falls
  // slowly, as a batch may be a single query.
  void settle() {
    if (observed_.empty()) return;
    const auto high = observed_.end() - 1 - static_cast<std::ptrdiff_t>(observed_.size() / 50);
    std::ranges::nth_element(observed_, high);
    value_ = std::clamp(std::max(*high + *high / 4 + 1, value_ / 2), kLeast, most_);
    observed_.clear();
  }

 private:
  static constexpr std::uint64_t kLeast = 8;

  std::uint64_t value_;
  std::uint64_t most_;
  std::vector<std::uint64_t> observed_;
};

struct DepthEstimates {
  static constexpr std::uint64_t kFirstLength = 192;

  CountEstimate length{kFirstLength, 1 << 16};  // The length of a list that a score bound cuts off.
  CountEstimate dropped{64, 1 << 11};           // The hits that a query's exclusions and grouping remove.
};

}  // namespace hrxdb
