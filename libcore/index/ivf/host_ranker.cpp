#include "index/ivf/host_ranker.h"

#include <algorithm>
#include <functional>

namespace hrxdb::index::ivf {
namespace {

using kernels::Key;

constexpr std::size_t kPartCandidates = 1 << 20;
constexpr std::size_t kTaskCandidates = 1 << 12;

}  // namespace

void HostRanker::search(const backend::ListBatch& batch, backend::ListScanner* scanner,
                        backend::HitLists lists) {
  for (std::size_t first = 0; first < batch.batch.count; first += starts_.size() - 1) {
    starts_.assign(1, 0);
    rows_.clear();
    if (scanner != nullptr) {
      take_shortlists(batch, first, *scanner);
    } else {
      take_whole_lists(batch, first);
    }
    const backend::Batch part = batch.batch.part(first, starts_.size() - 1, dims_);
    scores_.resize(rows_.size());
    if (!rows_.empty()) engine_.score_rows(part, {starts_, rows_}, scores_);

    const std::size_t tasks = std::min(rows_.size() / kTaskCandidates + 1, part.count);
    parallel_.for_each(tasks, [&](std::size_t task, unsigned) {
      for (std::size_t query = task * part.count / tasks; query < (task + 1) * part.count / tasks; ++query) {
        keep_best(part, query, lists.from(first, part.k));
      }
    });
  }
}

void HostRanker::take_shortlists(const backend::ListBatch& batch, std::size_t first,
                                 backend::ListScanner& scanner) {
  const std::size_t count =
      std::clamp<std::size_t>(kPartCandidates / batch.depth, 1, batch.batch.count - first);
  backend::ListBatch part{batch.batch.part(first, count, dims_), batch.probes_each,
                          batch.probes_of(first).data(), batch.scales + first, batch.depth};
  part.batch.k = batch.depth;
  candidates_.resize(count * batch.depth);
  counts_.resize(count);
  scanner.search(part, {candidates_, counts_});
  for (std::size_t query = 0; query < count; ++query) {
    for (const Hit& hit : std::span{candidates_}.subspan(query * batch.depth, counts_[query])) {
      rows_.push_back(hit.row);
    }
    starts_.push_back(rows_.size());
  }
}

void HostRanker::take_whole_lists(const backend::ListBatch& batch, std::size_t first) {
  for (std::size_t query = first; query < batch.batch.count && rows_.size() < kPartCandidates; ++query) {
    for (const kernels::Probe& probe : batch.probes_of(query)) {
      for (const std::uint32_t row : lists_.rows.subspan(probe.begin, probe.end - probe.begin)) {
        if (batch.batch.rows.contains(row) && !batch.batch.excluded.contains(row)) rows_.push_back(row);
      }
    }
    starts_.push_back(rows_.size());
  }
}

void HostRanker::keep_best(const backend::Batch& batch, std::size_t query, backend::HitLists lists) const {
  const kernels::Band band = batch.band(query);
  std::vector<Key> keys;
  keys.reserve(starts_[query + 1] - starts_[query]);
  for (std::size_t i = starts_[query]; i < starts_[query + 1]; ++i) {
    const float value = kernels::oriented(batch.metric, scores_[i]);
    if (band.admits(value)) keys.push_back(kernels::make_key(value, static_cast<std::uint32_t>(rows_[i])));
  }
  const std::span best = std::span{keys}.first(std::min<std::size_t>(keys.size(), batch.k));
  std::partial_sort(keys.data(), keys.data() + best.size(), keys.data() + keys.size(), std::greater{});
  lists.counts[query] = best.size();
  std::ranges::transform(best, &lists.hits[query * batch.k], [&](Key key) {
    return Hit{kernels::key_row(key), kernels::oriented(batch.metric, kernels::key_value(key))};
  });
}

}  // namespace hrxdb::index::ivf
