// Merges hits, scores and votes across shards, and implements the engine that searches its shards in
// parallel.
#include "search/engines/sharded.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>
#include <vector>

#include "base/thread_pool.h"

namespace hrxdb::engines {

using backend::Batch;

namespace {

RowSet slice(const RowSet& set, RowRange rows) {
  if (!set.bitmap()) return {};
  const RowSet::Bitmap& words = *set.bitmap();
  const auto word_at = [&](std::uint64_t index) { return index < words.size() ? words[index] : 0; };
  const std::uint64_t first = rows.begin / 64;
  const std::uint64_t shift = rows.begin % 64;
  RowSet::Bitmap sliced(kernels::ceil_div<std::uint64_t>(rows.size(), 64));
  for (std::size_t i = 0; i < sliced.size(); ++i) {
    sliced[i] = word_at(first + i) >> shift | word_at(first + i + 1) << 1 << (63 - shift);
  }
  return RowSet::from_bitmap(std::move(sliced));
}

class ParallelShards final : public ShardedEngine {
 public:
  ParallelShards(const backend::Source& source, std::vector<Shard> shards, unsigned threads)
      : ShardedEngine{source, threads},
        shards_{std::move(shards)},
        parallel_{std::max(1U, static_cast<unsigned>(shards_.size()))} {}

  void reserve(std::size_t query_count, std::uint64_t k) override {
    for (const Shard& shard : shards_) shard.engine().reserve(query_count, std::min(k, shard.rows().size()));
  }

  [[nodiscard]] std::size_t preferred_batch() const override { return most(&Engine::preferred_batch); }
  [[nodiscard]] std::size_t batch_bytes() const override { return most(&Engine::batch_bytes); }
  [[nodiscard]] bool is_streamed() const override {
    return std::ranges::any_of(shards_, [](const Shard& shard) { return shard.engine().is_streamed(); });
  }

  backend::Benchmarks benchmarks() override {
    backend::Benchmarks own = ShardedEngine::benchmarks();
    if (shards_.size() == 1) own.schedules = shards_[0].engine().benchmarks().schedules;
    return own;
  }

  void report(SearchStats& stats) const override {
    for (const Shard& shard : shards_) add_stats(stats, stats_of(shard.engine()));
    stats.rows_rescored += stats_of(inner()).rows_rescored;
  }

 private:
  void for_each_shard(RowRange rows, const Visit& visit) override {
    parallel_.for_each(shards_.size(), [&](std::size_t i, unsigned) {
      if (!(shards_[i].rows() & rows).empty()) visit(shards_[i]);
    });
  }

  [[nodiscard]] std::size_t most(std::size_t (Engine::*wish)() const) const {
    std::size_t largest = (inner().*wish)();
    for (const Shard& shard : shards_) largest = std::max(largest, (shard.engine().*wish)());
    return largest;
  }

  std::vector<Shard> shards_;
  Parallel parallel_;
};

}  // namespace

void ShardedEngine::search(const Batch& batch, backend::HitLists lists) {
  BestLists best{batch, lists};
  search_into(batch, best, [](Shard&) {});
}

void ShardedEngine::search_into(const Batch& batch, BestLists& best, const Visit& on_merged) {
  std::mutex mutex;
  pass(batch.rows, [&](Shard& shard) {
    Batch local = shard.localise(batch);
    // Start from the k-th best scores of the shards that have finished, so that this one can prune more.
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

void ShardedEngine::score_all(const Batch& batch, std::span<float> scores) {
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

void ShardedEngine::vote(const Batch& batch, const backend::VoteRule& rule,
                         std::vector<kernels::Votes>& votes) {
  std::vector<kernels::Votes> all;
  std::mutex mutex;
  pass(batch.rows, [&](Shard& shard) {
    std::vector<kernels::Votes> own;
    shard.engine().vote(shard.localise(batch), rule, own);
    const std::lock_guard lock{mutex};
    for (const auto [row, families] : own) all.push_back({shard.rows().begin + row, families});
  });
  std::ranges::sort(all, {}, &kernels::Votes::row);
  votes.insert(votes.end(), all.begin(), all.end());
}

backend::RowStats ShardedEngine::row_stats() {
  if (!row_stats_) pass({}, [](Shard&) {});
  return row_stats_.value_or(backend::RowStats{});
}

backend::Benchmarks ShardedEngine::benchmarks() {
  const auto read = [](Shard& shard) { return shard.engine().benchmarks().time_read_control(); };
  const auto time_scan = [this](const Batch& batch) {
    return total_seconds(
        [&](Shard& shard) { return shard.engine().benchmarks().time_scan(shard.localise(batch)); });
  };
  return {[this, read] { return total_seconds(read); }, time_scan};
}

void ShardedEngine::pass(RowRange rows, const Visit& visit) {
  const bool counts = !row_stats_ && rows.begin == 0 && rows.end >= rows_;
  backend::RowStats row_stats;
  std::mutex mutex;
  for_each_shard(rows, [&](Shard& shard) {
    visit(shard);
    if (!counts) return;
    const backend::RowStats own = shard.engine().row_stats();
    const std::lock_guard lock{mutex};
    row_stats.add(own, shard.rows().begin);
  });
  if (counts) row_stats_ = row_stats;
}

double ShardedEngine::total_seconds(const std::function<double(Shard&)>& time) {
  double total = 0;
  std::mutex one_at_a_time;
  for_each_shard({}, [&](Shard& shard) {
    const std::lock_guard lock{one_at_a_time};
    total += time(shard);
  });
  return total;
}

backend::Batch Shard::localise(backend::Batch batch) {
  if (batch.excluded.bitmap() != excluded_.bitmap()) {
    excluded_ = batch.excluded;
    local_excluded_ = slice(excluded_, rows_);
  }
  const RowRange shared = batch.rows & rows_;
  batch.rows =
      shared.empty() ? RowRange{0, 0} : RowRange{shared.begin - rows_.begin, shared.end - rows_.begin};
  batch.excluded = local_excluded_;
  batch.k = std::min(batch.k, rows_.size());
  return batch;
}

EnginePtr in_shards(const backend::Source& source, std::vector<Shard> shards, const DeviceOptions& options) {
  return std::make_unique<ParallelShards>(source, std::move(shards), options.threads);
}

EnginePtr at_rows(const backend::Source& source, RowRange rows, EnginePtr engine,
                  const DeviceOptions& options) {
  if (rows.size() == source.rows) return engine;
  std::vector<Shard> only;
  only.emplace_back(rows, std::move(engine));
  return in_shards(source, std::move(only), options);
}

}  // namespace hrxdb::engines
