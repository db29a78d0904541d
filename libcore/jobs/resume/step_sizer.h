// Chooses how much work a job does between the points at which it can be saved.
#pragma once

#include <algorithm>
#include <cstdint>

namespace hrxdb::jobs {

// A step is as many batches as fill a quarter of the interval between checkpoints. A batch that outlasts the
// interval is halved, unless that slows the job or batches are to be kept whole.
class StepSizer {
 public:
  // The first step is one batch.
  StepSizer(std::uint64_t batch, std::uint64_t most, double interval_seconds, bool keeps_batches = false)
      : size_{batch},
        batch_{batch},
        least_{keeps_batches ? batch : 1},
        most_{std::max(batch, most)},
        interval_seconds_{interval_seconds} {}

  [[nodiscard]] std::uint64_t size() const { return size_; }

  // Adapts the size to the time that a step took. Steps of any other size than the current one are ignored.
  void record(std::uint64_t size, double seconds) {
    if (size != size_) return;
    const double rate = static_cast<double>(size) / seconds;
    if (rate < kLeastShare * full_rate_) {
      least_ = size_ = 2 * size;
      full_rate_ = 0;
    } else if (size <= batch_ && seconds > interval_seconds_ && size / 2 >= least_) {
      full_rate_ = std::max(full_rate_, rate);
      size_ = size / 2;
    } else {
      full_rate_ = 0;
      const double growth = std::min(interval_seconds_ / 4 / seconds, kMostGrowth);
      const auto fitting = static_cast<std::uint64_t>(static_cast<double>(size) * growth);
      size_ =
          std::clamp(fitting > batch_ ? fitting / batch_ * batch_ : fitting, std::min(size, batch_), most_);
    }
  }

 private:
  static constexpr double kLeastShare = 0.8;
  static constexpr double kMostGrowth = 4;  // In a graph, later rows may cost more than those before.

  std::uint64_t size_;
  std::uint64_t batch_;
  std::uint64_t least_;
  std::uint64_t most_;
  double interval_seconds_;
  double full_rate_ = 0;  // While steps are being halved, the throughput from before. Otherwise 0.
};

}  // namespace hrxdb::jobs
