// Rows split among devices, which work at once.
#include <algorithm>
#include <utility>

#include "base/thread_pool.h"
#include "search/engines/engines.h"
#include "search/engines/split.h"

namespace hrxdb::engines {
namespace {

class Shards final : public Split {
 public:
  Shards(const backend::Source& source, std::vector<Shard> shards, unsigned threads)
      : Split{source, threads},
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

  [[nodiscard]] std::vector<std::string> schedules(std::size_t query_count) const override {
    return shards_.size() == 1 ? shards_[0].engine().schedules(query_count) : Split::schedules(query_count);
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

EnginePtr in_shards(const backend::Source& source, std::vector<Shard> shards, const DeviceOptions& options) {
  return std::make_unique<Shards>(source, std::move(shards), options.threads);
}

}  // namespace hrxdb::engines
