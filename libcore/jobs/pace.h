// Sizes the steps of a job that can be saved only between them.
#pragma once

#include <algorithm>
#include <cstdint>

namespace hrxdb::jobs {

// A step that outlasts the interval between checkpoints is halved, unless that slows the job: where the rows
// stream from a disk, a step takes as long however few its queries. A step that is over in moments grows.
class Pace {
 public:
  Pace(std::uint64_t first, std::uint64_t most, double interval_seconds)
      : size_{first}, most_{most}, interval_seconds_{interval_seconds} {}

  [[nodiscard]] std::uint64_t size() const { return size_; }

  // Steps of any other size than the present one are passed over.
  void record(std::uint64_t size, double seconds) {
    if (size != size_) return;
    const double rate = static_cast<double>(size) / seconds;
    if (rate < kLeastShare * full_rate_) {
      least_ = size_ = std::min(2 * size, most_);
      full_rate_ = 0;
    } else if (seconds > interval_seconds_ && size / 2 >= least_) {
      full_rate_ = std::max(full_rate_, rate);
      size_ = size / 2;
    } else if (seconds * kGrowth * 2 < interval_seconds_) {
      size_ = size <= most_ / kGrowth ? size * kGrowth : most_;
      full_rate_ = 0;
    }
  }

 private:
  static constexpr double kLeastShare = 0.8;
  static constexpr unsigned kGrowth = 8;

  std::uint64_t size_;
  std::uint64_t least_ = 1;
  std::uint64_t most_;
  double interval_seconds_;
  double full_rate_ = 0;  // Before steps were halved.
};

}  // namespace hrxdb::jobs
