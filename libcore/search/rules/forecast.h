// How deep to search at first, going by the batches before. A wrong guess costs only time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace hrxdb {

// A count of hits that is enough for nearly every query.
class Estimate {
 public:
  Estimate(std::uint64_t first, std::uint64_t most) : value_{first}, most_{most} {}

  [[nodiscard]] std::uint64_t value() const { return value_; }
  void observe(std::uint64_t count) { observed_.push_back(count); }

  // Depth costs every query a little, and a second search costs one query a whole scan. So the estimate
  // gives up on one query in fifty. It falls slowly, as a batch may be a single query.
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

struct Forecast {
  static constexpr std::uint64_t kFirstLength = 192;

  Estimate length{kFirstLength, 1 << 16};  // Of a list that a bound ends.
  Estimate dropped{64, 1 << 11};           // By a query's exclusions and groups, before its list is complete.
};

}  // namespace hrxdb
