// The same rows on several devices, which split the queries.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/stopwatch.h"
#include "base/thread_pool.h"
#include "search/engines/engines.h"
#include "search/engines/parts.h"

namespace hrxdb::engines {
namespace {

using backend::Batch;

// The time of fewer queries than this says more of fixed costs than of speed.
constexpr std::size_t kTellingQueries = 64;

class Replicas final : public Delegate {
 public:
  // The first is the fastest, and does whatever is not worth splitting.
  Replicas(const backend::Source& source, std::vector<Replica> replicas)
      : Delegate{std::move(replicas[0].engine)},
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

  // A row's votes come from all the queries, so here the rows are split.
  void vote(const Batch& batch, const backend::Poll& poll, std::vector<kernels::Votes>& votes) override {
    const RowRange rows = batch.rows & RowRange{0, rows_};
    const std::vector<std::size_t> starts = deal(rows.size());
    std::vector<std::vector<kernels::Votes>> shares(replicas_.size());
    for_each_share(starts, [&](std::size_t i, std::size_t count) {
      Batch own = batch;
      own.rows = {rows.begin + starts[i], rows.begin + starts[i] + count};
      engine(i).vote(own, poll, shares[i]);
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

  // Where each replica's share starts, and where the last one's ends.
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

  // Calls work(replica, the size of its share) for all that have one, at once.
  template <typename Work>
  void for_each_share(const std::vector<std::size_t>& starts, const Work& work) {
    parallel_.for_each(replicas_.size(), [&](std::size_t i, unsigned) {
      if (starts[i] < starts[i + 1]) work(i, starts[i + 1] - starts[i]);
    });
  }

  // Those that were given enough queries to tell redivide the share that they had between them.
  void learn_speeds(const std::vector<std::size_t>& starts) {
    const auto measured = [&](std::size_t i) {
      const std::size_t count = starts[i + 1] - starts[i];
      return count >= kTellingQueries ? static_cast<double>(count) / seconds_[i] : 0;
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
  return std::make_unique<Replicas>(source, std::move(replicas));
}

}  // namespace hrxdb::engines
