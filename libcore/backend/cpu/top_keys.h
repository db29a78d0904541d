// Keeps the k highest of the keys that it is offered.
//
// Keys are only appended, and once there are 2k the lower half is dropped. For a large k that is far quicker
// than a heap, above all when threads share it: a heap would pass many cache lines between cores for every
// key.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "kernels/contract/key.h"

namespace hrxdb::backend::cpu {

class TopKeys {
 public:
  void start(std::size_t k) {
    k_ = k;
    keys_.clear();
    worst_ = 0;
  }

  void offer(kernels::Key key) {
    if (key > worst_) keys_.push_back(key);
  }

  // Returns a key that k of those offered reach, or 0 if there are too few. It trims the keys if that is due.
  kernels::Key worst() {
    if (keys_.size() >= (worst_ == 0 ? k_ : 2 * k_)) trim();
    return worst_;
  }

  // The best k keys, or all if there are fewer, in no order.
  std::span<const kernels::Key> best() {
    if (keys_.size() > k_) trim();
    return keys_;
  }

  [[nodiscard]] std::size_t bytes() const { return keys_.capacity() * sizeof(kernels::Key); }

 private:
  void trim() {
    std::ranges::nth_element(keys_, keys_.begin() + static_cast<std::ptrdiff_t>(k_ - 1), std::greater{});
    keys_.resize(k_);
    worst_ = keys_.back();
  }

  std::size_t k_ = 1;
  std::vector<kernels::Key> keys_;
  kernels::Key worst_ = 0;
};

}  // namespace hrxdb::backend::cpu
