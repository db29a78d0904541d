// The engine for several devices that each hold all the rows. It splits each batch of queries among them.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/stopwatch.h"
#include "base/thread_pool.h"
#include "search/engines/engines.h"

namespace hrxdb::engines {
namespace {

using backend::Batch;

// A replica's speed is measured only on at least this many queries. With fewer, fixed costs dominate.
constexpr std::size_t kMinQueriesToMeasure = 64;

class ReplicatedEngine final : public ForwardingEngine {
 public:
  // replicas[0] must be the fastest. It handles the calls that are not split.
  ReplicatedEngine(const backend::Source& source, std::vector<Replica> replicas)
      : ForwardingEngine{std::move(replicas[0].engine)},
        rows_{source.rows},
        dims_{source.dims},
        replicas_{std::move(replicas)},
        parallel_{static_cast<unsigned>(replicas_.size())} {}

  void reserve(std::size_t query_count, std::uint64_t k) override {
    for (std::size_t i = 0; i < replicas_.size(); ++i) engine(i).reserve(query_count, k);
  }

  void search(const Batch& batch, backend::HitLists lists) override {
    const std::vector<std::size_t> starts = deal(batch.count);
    for_each_share(starts, [&](std::size_t i, std::size_t count) {
      const Stopwatch watch;
      engine(i).search(batch.part(starts[i], count, dims_), lists.from(starts[i], batch.k));
      seconds_[i] = watch.seconds();
    });
    learn_speeds(starts);
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    const std::vector<std::size_t> starts = deal(batch.count);
    for_each_share(starts, [&](std::size_t i, std::size_t count) {
      engine(i).score_all(batch.part(starts[i], count, dims_),
                          scores.subspan(starts[i] * rows_, count * rows_));
    });
  }

  // A row's votes come from all the queries, so this splits the rows instead of the queries.
  void vote(const Batch& batch, const backend::VoteRule& rule, std::vector<kernels::Votes>& votes) override {
    const RowRange rows = batch.rows & RowRange{0, rows_};
    const std::vector<std::size_t> starts = deal(rows.size());
    std::vector<std::vector<kernels::Votes>> shares(replicas_.size());
    for_each_share(starts, [&](std::size_t i, std::size_t count) {
      Batch own = batch;
      own.rows = {rows.begin + starts[i], rows.begin + starts[i] + count};
      engine(i).vote(own, rule, shares[i]);
    });
    for (const auto& share : shares) votes.insert(votes.end(), share.begin(), share.end());
  }

  [[nodiscard]] std::size_t preferred_batch() const override {
    std::size_t total = 0;
    for (std::size_t i = 0; i < replicas_.size(); ++i) total += engine(i).preferred_batch();
    return total;
  }

  [[nodiscard]] std::size_t batch_bytes() const override { return inner().batch_bytes() * replicas_.size(); }

  void report(SearchStats& stats) const override {
    for (std::size_t i = replicas_.size(); i-- > 0;) add_stats(stats, stats_of(engine(i)));
  }

 private:
  [[nodiscard]] Engine& engine(std::size_t i) const { return i == 0 ? inner() : *replicas_[i].engine; }

  // Divides `count` items in proportion to speed. Returns where each replica's share starts, and then
  // `count`.
  [[nodiscard]] std::vector<std::size_t> deal(std::size_t count) const {
    double total = 0;
    for (const Replica& replica : replicas_) total += replica.speed;
    std::vector<std::size_t> starts{0};
    double sum = 0;
    for (const Replica& replica : replicas_) {
      sum += replica.speed;
      starts.push_back(
          std::min(count, static_cast<std::size_t>(std::ceil(static_cast<double>(count) * sum / total))));
    }
    starts.back() = count;
    return starts;
  }

  // Calls work(replica, size of its share) in parallel, for each replica whose share is not empty.
  template <typename Work>
  void for_each_share(const std::vector<std::size_t>& starts, const Work& work) {
    parallel_.for_each(replicas_.size(), [&](std::size_t i, unsigned) {
      if (starts[i] < starts[i + 1]) work(i, starts[i + 1] - starts[i]);
    });
  }

  // Moves each speed halfway to its measured value. Only replicas that had enough queries are updated, and
  // the sum of their speeds stays the same.
  void learn_speeds(const std::vector<std::size_t>& starts) {
    const auto measured = [&](std::size_t i) {
      const std::size_t count = starts[i + 1] - starts[i];
      return count >= kMinQueriesToMeasure ? static_cast<double>(count) / seconds_[i] : 0;
    };
    double believed = 0;
    double seen = 0;
    for (std::size_t i = 0; i < replicas_.size(); ++i) {
      believed += measured(i) > 0 ? replicas_[i].speed : 0;
      seen += measured(i);
    }
    for (std::size_t i = 0; i < replicas_.size(); ++i) {
      if (measured(i) > 0) replicas_[i].speed = (replicas_[i].speed + believed * measured(i) / seen) / 2;
    }
  }

  std::uint64_t rows_;
  std::uint32_t dims_;
  std::vector<Replica> replicas_;
  std::vector<double> seconds_ = std::vector<double>(replicas_.size());
  Parallel parallel_;
};

}  // namespace

EnginePtr in_replicas(const backend::Source& source, std::vector<Replica> replicas) {
  std::ranges::sort(replicas, std::greater{}, &Replica::speed);
  return std::make_unique<ReplicatedEngine>(source, std::move(replicas));
}

}  // namespace hrxdb::engines
