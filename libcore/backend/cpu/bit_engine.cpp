// Takes a batch through rows of packed bits on all threads. A scan gives exact scores, so none is rescored.
#include "backend/cpu/bit_engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "backend/cpu/bit_worker.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/selection.h"
#include "backend/cpu/shortlist.h"
#include "base/stopwatch.h"
#include "base/thread_pool.h"

namespace hrxdb::backend::cpu {
namespace {

// Packing a tile costs about as much as scanning it for one query, and makes each scan several times quicker.
constexpr std::size_t kMostQueriesUnpacked = 2;
constexpr std::int32_t kMostBits = 8 * kMaxDims;

// What one thread knows of one query: the distances that a row may have and still be a hit.
struct Reach {
  explicit Reach(ScoreBounds bounds = {})
      : least{whole(std::ceil(bounds.min))}, most{whole(std::floor(bounds.max))} {}

  // Distances tie so often that it pays to know where a tie with the k-th hit would lose.
  [[nodiscard]] std::int32_t most_in(const Tile& tile) const {
    return tile.first_row > last_tie ? most - 1 : most;
  }
  void beat(const Hit& worst) {
    most = whole(worst.score);
    last_tie = worst.row;
  }

  static std::int32_t whole(float score) {
    return static_cast<std::int32_t>(std::clamp<float>(score, -1, kMostBits + 1));
  }

  std::int32_t least;
  std::int32_t most;
  std::uint64_t last_tie = UINT64_MAX;
  std::vector<Hit> held;
};

class BitEngine final : public Engine {
 public:
  BitEngine(std::shared_ptr<const Source> source, const DeviceOptions& options)
      : source_{std::move(source)}, plan_{source_->dims, options} {}

  void reserve(std::size_t query_count, std::uint64_t /*k*/) override {
    const std::size_t count = std::min(query_count, plan_.pass_queries);
    queries_.reserve(count * row_words_);
    if (count > shortlists_.size()) shortlists_ = std::vector<Shortlist>(count);
  }

  void search(const Batch& batch, HitLists lists) override {
    reserve(batch.count, batch.k);
    for_each_pass(batch, [&](const Batch& pass, std::size_t first) {
      for (Shortlist& shortlist : std::span{shortlists_}.first(pass.count)) shortlist.start(batch.k);
      // A thread holds hits back until it has its share of k, lest all wait for a deep list's lock. It learns
      // of the others' hits only then, which is when its reach has proved too long.
      scan(pass, [&](std::size_t query, std::span<const Hit> hits, Reach& reach) {
        reach.held.insert(reach.held.end(), hits.begin(), hits.end());
        if (reach.held.size() >= batch.k / std::max(plan_.threads, 4U)) hand_in(query, reach);
      });
      const HitLists own = lists.from(first, batch.k);
      selection_.start(pass, own);
      const std::size_t per_task = kernels::ceil_div<std::size_t>(1024, batch.k);
      parallel_.for_each(pass.count, per_task, [&](std::size_t query, unsigned) {
        for (std::vector<Reach>& reaches : reaches_) hand_in(query, reaches[query]);
        own.counts[query] = shortlists_[query].finish(own.hits.subspan(query * batch.k));
      });
      selection_.finish(parallel_, pass.count, per_task);
    });
  }

  void vote(const Batch& batch, const Poll& poll, std::vector<kernels::Votes>& votes) override {
    ballots_.open(batch.rows & all_rows());
    for_each_pass(batch, [&](const Batch& pass, std::size_t first) {
      ballots_.seat(poll.families.subspan(first));
      scan(pass, [&](std::size_t query, std::span<const Hit> hits, Reach&) { ballots_.cast(query, hits); });
    });
    ballots_.count(poll.min_votes, votes);
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    std::ranges::fill(scores, NAN);
    for_each_pass(batch, [&](Batch pass, std::size_t first) {
      pass.bounds = nullptr;
      scan(pass, [&](std::size_t query, std::span<const Hit> hits, Reach&) {
        for (const Hit& hit : hits) scores[(first + query) * source_->rows + hit.row] = hit.score;
      });
    });
  }

  void score_rows(const Batch& batch, RowLists lists, std::span<float> scores) override {
    for_each_pass(batch, [&](const Batch& pass, std::size_t first) {
      parallel_.for_each(pass.count, [&](std::size_t query, unsigned thread) {
        BitWorker& own = worker(thread);
        for (std::size_t i = lists.starts[first + query]; i < lists.starts[first + query + 1]; ++i) {
          own.open(segments_.tile_at(lists.rows[i], 1), {});
          scores[i] = own.find(words_of(query), 0, kMostBits).front().score;
        }
      });
    });
  }

  void gather(std::span<const std::uint64_t> rows, std::span<float> values) override {
    source_->gather(rows, values);
  }

  // Every pattern of bits has a distance.
  [[nodiscard]] Census census() override { return {}; }
  [[nodiscard]] std::size_t preferred_batch() const override { return plan_.pass_queries; }

  void report(SearchStats& stats) const override {
    stats.kernel = fmt::format("bit{}-{}", last_scan_ == Scan::kRows ? "rows" : "panels", kernels_.name);
    stats.bytes["vectors"] = source_->rows * source_->dims;
    stats.seconds["scan"] = scan_seconds_;
    std::uint64_t& bytes = stats.bytes["workspace"] =
        queries_.capacity() * sizeof(std::uint64_t) + selection_.sort_bytes();
    for (const std::optional<BitWorker>& started : workers_) bytes += started ? started->bytes() : 0;
    for (const Shortlist& shortlist : shortlists_) bytes += shortlist.bytes();
  }

  double time_read_control() override {
    const Stopwatch watch;
    for_each_tile(all_rows(), 1, [&](const Tile& tile, unsigned) {
      // Taken as FP32 values, the bytes need no conversion.
      constexpr std::uint32_t kRunBytes = 256;
      const RowBlock& rows = tile.values;
      const RowBlock runs{rows.data, ((rows.rows - 1) * rows.stride_bytes + rows.dims) / kRunBytes,
                          kRunBytes / sizeof(float), DType::kF32, kRunBytes};
      if (runs.rows != 0) plan_.kernels->for_rows(runs).read_control(runs);
    });
    return watch.seconds();
  }

  double time_scan(const Batch& batch) override { return time_fused_scan(*this, batch, scan_seconds_); }

  [[nodiscard]] std::vector<std::string> schedules(std::size_t query_count) const override {
    return plan_.variations(query_count);
  }

 private:
  [[nodiscard]] RowRange all_rows() const { return {0, source_->rows}; }
  [[nodiscard]] std::uint64_t* words_of(std::size_t query) { return &queries_[query * row_words_]; }

  [[nodiscard]] Scan scan_for(std::size_t query_count) const {
    const bool forced = plan_.few_queries == SIZE_MAX;
    return forced || query_count <= kMostQueriesUnpacked ? plan_.scan_for(query_count) : Scan::kPanels;
  }

  BitWorker& worker(unsigned thread) {
    std::optional<BitWorker>& slot = workers_[thread];
    return slot ? *slot : slot.emplace(kernels_, *source_, plan_.rows_tile_rows);
  }

  void hand_in(std::size_t query, Reach& reach) {
    if (const auto worst = shortlists_[query].add(std::exchange(reach.held, {}))) reach.beat(*worst);
  }

  // Calls run(pass, its first query in the batch).
  template <typename Run>
  void for_each_pass(const Batch& batch, const Run& run) {
    const std::uint32_t dims = source_->dims;
    for (std::size_t first = 0; first < batch.count; first += plan_.pass_queries) {
      const Batch pass = batch.part(first, std::min(plan_.pass_queries, batch.count - first), dims);
      queries_.assign(pass.count * row_words_, 0);
      for (std::size_t query = 0; query < pass.count; ++query) {
        std::ranges::transform(std::span{pass.queries + query * dims, dims},
                               reinterpret_cast<std::uint8_t*>(words_of(query)), kernels::byte_of);
      }
      run(pass, first);
    }
  }

  // Calls work(tile, thread).
  template <typename Work>
  void for_each_tile(RowRange rows, std::size_t query_count, const Work& work) {
    if (rows.empty()) return;
    const Tasks tasks{plan_, Scan::kRows, rows, query_count};
    parallel_.for_each(tasks.size(), [&](std::size_t task, unsigned thread) {
      for (RowRange left = tasks[task]; !left.empty();) {
        const Tile tile = segments_.tile_at(left.begin, std::min(plan_.rows_tile_rows, left.size()));
        work(tile, thread);
        left.begin += tile.values.rows;
      }
    });
  }

  // Calls take(query, hits, the thread's reach for it) with the eligible rows within reach, a few at a time.
  template <typename Take>
  void scan(const Batch& pass, const Take& take) {
    const Stopwatch watch;
    for (std::vector<Reach>& reaches : reaches_) {
      reaches.assign(pass.count, Reach{});
      if (pass.bounds != nullptr) {
        std::transform(pass.bounds, pass.bounds + pass.count, reaches.begin(),
                       [](ScoreBounds bounds) { return Reach{bounds}; });
      }
    }
    last_scan_ = scan_for(pass.count);
    for_each_tile(pass.rows & all_rows(), pass.count, [&](const Tile& tile, unsigned thread) {
      BitWorker& own = worker(thread);
      own.open(tile, pass.excluded);
      if (last_scan_ == Scan::kPanels) own.pack();
      // Threads start at different queries, so as to want different locks.
      std::size_t query = thread * pass.count / plan_.threads;
      for (std::size_t i = 0; i < pass.count; ++i, query = query + 1 < pass.count ? query + 1 : 0) {
        Reach& reach = reaches_[thread][query];
        const std::span hits = own.find(words_of(query), reach.least, reach.most_in(tile));
        if (!hits.empty()) take(query, hits, reach);
      }
    });
    scan_seconds_ += watch.seconds();
  }

  const std::shared_ptr<const Source> source_;
  const Segments segments_{source_->segments};
  const Plan plan_;
  const kernels::cpu::BitKernels& kernels_ = kernels::cpu::bit_kernels(plan_.kernels->name);
  const std::size_t row_words_ = kernels::ceil_div(source_->dims, 8U);
  Parallel parallel_{plan_.threads};
  std::vector<std::optional<BitWorker>> workers_{plan_.threads};
  std::vector<std::vector<Reach>> reaches_{plan_.threads};
  std::vector<std::uint64_t> queries_;
  std::vector<Shortlist> shortlists_;
  Selection selection_;  // Only sorts.
  Ballots ballots_;

  Scan last_scan_ = Scan::kRows;
  double scan_seconds_ = 0;
};

class BitResident final : public Resident {
 public:
  explicit BitResident(Source source) : source_{std::make_shared<const Source>(std::move(source))} {}

  std::unique_ptr<Engine> make_engine(const DeviceOptions& options) override {
    return std::make_unique<BitEngine>(source_, options);
  }

 private:
  std::shared_ptr<const Source> source_;
};

}  // namespace

std::shared_ptr<Resident> load_bits(Source source) {
  return std::make_shared<BitResident>(std::move(source));
}

}  // namespace hrxdb::backend::cpu
