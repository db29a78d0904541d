#include "search/engines/best_lists.h"

#include <algorithm>

#include "kernels/contract/better.h"

namespace hrxdb::engines {

BestLists::BestLists(const backend::Batch& batch, backend::HitLists lists)
    : metric_{batch.metric}, k_{batch.k}, lists_{lists}, bounds_(batch.count) {
  std::fill_n(lists.counts.begin(), batch.count, 0);
  if (batch.bounds != nullptr) std::copy_n(batch.bounds, batch.count, bounds_.begin());
}

void BestLists::merge(std::size_t query, std::span<const Hit> hits) {
  const kernels::Better better{metric_};
  const std::span list = lists_.hits.subspan(query * k_, k_);
  std::size_t old_left = lists_.counts[query];
  std::size_t new_left = hits.size();
  has_hits_ = has_hits_ || !hits.empty();
  lists_.counts[query] = std::min<std::uint64_t>(old_left + new_left, k_);

  // From the worst up, so that no old hit is overwritten before it has moved.
  while (new_left > 0) {
    const bool takes_old = old_left > 0 && better(hits[new_left - 1], list[old_left - 1]);
    const Hit worst = takes_old ? list[--old_left] : hits[--new_left];
    if (old_left + new_left < k_) list[old_left + new_left] = worst;
  }
  if (lists_.counts[query] < k_) return;
  (kernels::lower_is_better(metric_) ? bounds_[query].max : bounds_[query].min) = list.back().score;
}

}  // namespace hrxdb::engines
