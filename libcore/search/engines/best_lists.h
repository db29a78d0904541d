// Keeps each query's top k while the hits from parts of a corpus are merged in, in any order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "backend/engine.h"
#include "kernels/contract/better.h"

namespace hrxdb::engines {

class BestLists {
 public:
  // Empties the lists.
  BestLists(const backend::Batch& batch, backend::HitLists lists)
      : metric_{batch.metric}, k_{batch.k}, lists_{lists}, bounds_(batch.count) {
    std::fill_n(lists.counts.begin(), batch.count, 0);
    if (batch.bounds != nullptr) std::copy_n(batch.bounds, batch.count, bounds_.begin());
  }

  // `hits` must be sorted best first, and contain no row that was merged before. Threads may merge different
  // queries at once.
  void merge(std::size_t query, std::span<const Hit> hits) {
    const kernels::Better better{metric_};
    const std::span list = lists_.hits.subspan(query * k_, k_);
    std::size_t old_left = lists_.counts[query];
    std::size_t new_left = hits.size();
    lists_.counts[query] = std::min<std::uint64_t>(old_left + new_left, k_);

    // Merge from the worst hit to the best, so that no old hit is overwritten before it has moved.
    while (new_left > 0) {
      const bool takes_old = old_left > 0 && better(hits[new_left - 1], list[old_left - 1]);
      const Hit worst = takes_old ? list[--old_left] : hits[--new_left];
      if (old_left + new_left < k_) list[old_left + new_left] = worst;
    }
    if (lists_.counts[query] < k_) return;
    (kernels::lower_is_better(metric_) ? bounds_[query].max : bounds_[query].min) = list.back().score;
  }

  [[nodiscard]] bool has_hits() const {
    return std::ranges::any_of(lists_.counts.first(bounds_.size()),
                               [](std::uint64_t count) { return count > 0; });
  }
  // Each query's own bounds, narrowed to the scores that could still enter its list.
  [[nodiscard]] const std::vector<ScoreBounds>& bounds() const { return bounds_; }

 private:
  Metric metric_;
  std::uint64_t k_;
  backend::HitLists lists_;
  std::vector<ScoreBounds> bounds_;
};

}  // namespace hrxdb::engines
