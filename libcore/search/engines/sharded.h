// The base class of engines that split the rows into shards, search each, and merge the hits.
#pragma once

#include <functional>
#include <optional>

#include "search/engines/best_lists.h"
#include "search/engines/engines.h"

namespace hrxdb::engines {

class ShardedEngine : public ForwardingEngine {
 public:
  ShardedEngine(const backend::Source& source, unsigned threads)
      : ForwardingEngine{host_engine(source, threads)}, rows_{source.rows} {}

  void search(const backend::Batch& batch, backend::HitLists lists) override;
  void score_all(const backend::Batch& batch, std::span<float> scores) override;
  void vote(const backend::Batch& batch, const backend::VoteRule& rule,
            std::vector<kernels::Votes>& votes) override;
  [[nodiscard]] backend::RowStats row_stats() override;
  backend::Benchmarks benchmarks() override;

 protected:
  using Visit = std::function<void(Shard& shard)>;

  // Visits each shard that has any of these rows, in any order and on any threads.
  virtual void for_each_shard(RowRange rows, const Visit& visit) = 0;
  // Searches the batch's rows and merges the hits into `best`. Calls on_merged(shard) after each shard.
  void search_into(const backend::Batch& batch, BestLists& best, const Visit& on_merged);
  void set_row_stats(const backend::RowStats& row_stats) { row_stats_ = row_stats; }

 private:
  // Like for_each_shard(), but also collects the RowStats if they are not yet known and `rows` is everything.
  void pass(RowRange rows, const Visit& visit);
  double total_seconds(const std::function<double(Shard& shard)>& time);

  std::uint64_t rows_;
  std::optional<backend::RowStats> row_stats_;
};

}  // namespace hrxdb::engines
