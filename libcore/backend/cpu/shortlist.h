// The nearest rows so far of one query, by a distance in bits, shared by all threads.
//
// Hits are only appended, and when there are twice too many the worse half goes. A deep heap would have its
// cache lines passed from core to core for every hit, which takes several times as long as a scan of bits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/aligned_buffer.h"
#include "hrxdb/types.h"

namespace hrxdb::backend::cpu {

class alignas(kCacheLineBytes) Shortlist {
 public:
  void start(std::uint64_t k) {
    k_ = k;
    keys_.clear();
    worst_key_ = kNoKey;
  }

  // Takes hits in any order, from any thread. Returns one that k are as good as, if it knows of any.
  std::optional<Hit> add(std::span<const Hit> hits) {
    const std::lock_guard lock{mutex_};
    for (const Hit& hit : hits) {
      if (key_of(hit) < worst_key_) keys_.push_back(key_of(hit));
    }
    if (keys_.size() >= (worst_key_ == kNoKey ? k_ : 2 * k_)) keep_best();
    return worst_key_ == kNoKey ? std::nullopt : std::optional{hit_of(worst_key_)};
  }

  // Writes the best k or fewer, in no order, and returns their number.
  std::size_t finish(std::span<Hit> hits) {
    if (keys_.size() > k_) keep_best();
    std::ranges::transform(keys_, hits.begin(), hit_of);
    return keys_.size();
  }

  [[nodiscard]] std::size_t bytes() const { return keys_.capacity() * sizeof(std::uint64_t); }

 private:
  // A key is a distance and then a row, so the lower key is the better hit.
  static constexpr unsigned kRowBits = 44;
  static constexpr std::uint64_t kNoKey = UINT64_MAX;
  static_assert(8 * kMaxDims < kNoKey >> kRowBits);

  static std::uint64_t key_of(const Hit& hit) {
    return std::uint64_t{static_cast<std::uint32_t>(hit.score)} << kRowBits | hit.row;
  }
  static Hit hit_of(std::uint64_t key) {
    return {key & ~(kNoKey << kRowBits), static_cast<float>(key >> kRowBits)};
  }

  void keep_best() {
    std::ranges::nth_element(keys_, keys_.begin() + static_cast<std::ptrdiff_t>(k_ - 1));
    keys_.resize(k_);
    worst_key_ = keys_.back();
  }

  std::mutex mutex_;
  std::uint64_t k_ = 1;
  std::vector<std::uint64_t> keys_;
  std::uint64_t worst_key_ = kNoKey;
};

}  // namespace hrxdb::backend::cpu
