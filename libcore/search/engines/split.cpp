#include "search/engines/split.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <vector>

namespace hrxdb::engines {

using backend::Batch;

void Split::search(const Batch& batch, backend::HitLists lists) {
  BestLists best{batch, lists};
  search_into(batch, best, [](Shard&) {});
}

void Split::search_into(const Batch& batch, BestLists& best, const Visit& on_merged) {
  std::mutex mutex;
  pass(batch.rows, [&](Shard& shard) {
    Batch local = shard.localise(batch);
    // The shards before this one give it a floor to start from.
    std::vector<ScoreBounds> bounds;
    if (const std::lock_guard lock{mutex}; best.has_hits()) local.bounds = (bounds = best.bounds()).data();
    std::vector<Hit> hits(local.count * local.k);
    std::vector<std::uint64_t> counts(local.count);
    shard.engine().search(local, {hits, counts});

    const std::lock_guard lock{mutex};
    for (std::size_t query = 0; query < local.count; ++query) {
      const std::span found = std::span{hits}.subspan(query * local.k, counts[query]);
      for (Hit& hit : found) hit.row += shard.rows().begin;
      best.merge(query, found);
    }
    on_merged(shard);
  });
}

void Split::score_all(const Batch& batch, std::span<float> scores) {
  std::ranges::fill(scores, NAN);
  pass(batch.rows, [&](Shard& shard) {
    const std::uint64_t width = shard.rows().size();
    std::vector<float> own(batch.count * width);
    shard.engine().score_all(shard.localise(batch), own);
    for (std::size_t query = 0; query < batch.count; ++query) {
      std::copy_n(&own[query * width], width, &scores[query * rows_ + shard.rows().begin]);
    }
  });
}

void Split::vote(const Batch& batch, const backend::Poll& poll, std::vector<kernels::Votes>& votes) {
  std::vector<kernels::Votes> all;
  std::mutex mutex;
  pass(batch.rows, [&](Shard& shard) {
    std::vector<kernels::Votes> own;
    shard.engine().vote(shard.localise(batch), poll, own);
    const std::lock_guard lock{mutex};
    for (const auto [row, families] : own) all.push_back({shard.rows().begin + row, families});
  });
  std::ranges::sort(all, {}, &kernels::Votes::row);
  votes.insert(votes.end(), all.begin(), all.end());
}

backend::Census Split::census() {
  if (!census_) pass({}, [](Shard&) {});
  return census_.value_or(backend::Census{});
}

double Split::time_read_control() {
  return total_seconds([](Shard& shard) { return shard.engine().time_read_control(); });
}

double Split::time_scan(const Batch& batch) {
  return total_seconds([&](Shard& shard) { return shard.engine().time_scan(shard.localise(batch)); });
}

void Split::pass(RowRange rows, const Visit& visit) {
  const bool counts = !census_ && rows.begin == 0 && rows.end >= rows_;
  backend::Census census;
  std::mutex mutex;
  for_each_shard(rows, [&](Shard& shard) {
    visit(shard);
    if (!counts) return;
    const backend::Census own = shard.engine().census();
    const std::lock_guard lock{mutex};
    census.add(own, shard.rows().begin);
  });
  if (counts) census_ = census;
}

double Split::total_seconds(const std::function<double(Shard&)>& time) {
  double total = 0;
  std::mutex one_at_a_time;
  for_each_shard({}, [&](Shard& shard) {
    const std::lock_guard lock{one_at_a_time};
    total += time(shard);
  });
  return total;
}

}  // namespace hrxdb::engines
