// The CPU's engine for rows of packed bits. Its scan gives exact Hamming distances, so no row is rescored.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <optional>
#include <utility>

#include "backend/cpu/bit_worker.h"
#include "backend/cpu/tile_engine.h"
#include "backend/cpu/top_keys.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::Key;

// Packing a tile costs about as much as scanning it for one query, and makes each scan several times quicker.
constexpr std::size_t kMostQueriesUnpacked = 2;
constexpr std::int32_t kMostBits = 8 * kMaxDims;

// What one thread knows of one query: the distances that a row may have and still be a hit.
struct DistanceRange {
  explicit DistanceRange(ScoreBounds bounds = {})
      : least{whole(std::ceil(bounds.min))}, most{whole(std::floor(bounds.max))} {}

  // The greatest distance that can still be a hit in this tile. Ties are common, and a row after the k-th hit
  // loses a tie with it, so later tiles get a limit that is lower by one.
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

// A hit as a key: its distance above its row, and complemented, so that the better hit has the higher key.
constexpr unsigned kRowBits = 44;
static_assert(kMostBits < (UINT64_MAX >> kRowBits));
Key key_of(const Hit& hit) { return ~(Key{static_cast<std::uint32_t>(hit.score)} << kRowBits | hit.row); }
Hit hit_of(Key key) { return {~key & ~(UINT64_MAX << kRowBits), static_cast<float>(~key >> kRowBits)}; }

// One query's nearest rows so far, which all threads share.
struct alignas(kCacheLineBytes) SharedTopHits {
  std::mutex mutex;
  TopKeys keys;
};

class BitEngine final : public TileEngine {
 public:
  using TileEngine::TileEngine;

  void reserve(std::size_t query_count, std::uint64_t /*k*/) override {
    const std::size_t count = std::min(query_count, plan_.pass_queries);
    queries_.reserve(count * row_words_);
    if (count > shortlists_.size()) shortlists_ = std::vector<SharedTopHits>(count);
  }

  void search(const Batch& batch, HitLists lists) override {
    reserve(batch.count, batch.k);
    for_each_pass(batch, [&](const Batch& pass, std::size_t first) {
      for (SharedTopHits& shortlist : std::span{shortlists_}.first(pass.count)) shortlist.keys.start(batch.k);
      // A thread collects its share of k hits before it takes the lock, so that threads do not queue for a
      // long list. Only then does it learn of the other threads' hits, and tighten its range of distances.
      scan(pass, [&](std::size_t query, std::span<const Hit> hits, DistanceRange& range) {
        range.held.insert(range.held.end(), hits.begin(), hits.end());
        if (range.held.size() >= batch.k / std::max(plan_.threads, 4U)) hand_in(query, range);
      });
      const HitLists own = lists.from(first, batch.k);
      selection_.start(pass, own);
      const std::size_t per_task = kernels::ceil_div<std::size_t>(1024, batch.k);
      parallel_.for_each(pass.count, per_task, [&](std::size_t query, unsigned) {
        for (std::vector<DistanceRange>& ranges : ranges_) hand_in(query, ranges[query]);
        const std::span keys = shortlists_[query].keys.best();
        std::ranges::transform(keys, &own.hits[query * batch.k], hit_of);
        own.counts[query] = keys.size();
      });
      selection_.finish(parallel_, pass.count, per_task);
    });
  }

  void vote(const Batch& batch, const VoteRule& rule, std::vector<kernels::Votes>& votes) override {
    vote_masks_.open(batch.rows & all_rows());
    for_each_pass(batch, [&](const Batch& pass, std::size_t first) {
      vote_masks_.set_families(rule.families.subspan(first));
      scan(pass, [&](std::size_t query, std::span<const Hit> hits, DistanceRange&) {
        vote_masks_.cast(query, hits);
      });
    });
    vote_masks_.count(rule.min_votes, votes);
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    std::ranges::fill(scores, NAN);
    for_each_pass(batch, [&](Batch pass, std::size_t first) {
      pass.bounds = nullptr;
      scan(pass, [&](std::size_t query, std::span<const Hit> hits, DistanceRange&) {
        for (const Hit& hit : hits) scores[(first + query) * source_.rows + hit.row] = hit.score;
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

  // There are no bad or zero rows, as every pattern of bits has a distance.
  [[nodiscard]] RowStats row_stats() override { return {}; }

  void report(SearchStats& stats) const override {
    stats.kernel = fmt::format("bit{}-{}", last_scan_ == CpuScan::kRows ? "rows" : "panels", kernels_.name);
    stats.bytes["vectors"] = source_.rows * source_.dims;
    stats.seconds["scan"] = scan_seconds_;
    std::uint64_t& bytes = stats.bytes["workspace"] =
        queries_.capacity() * sizeof(std::uint64_t) + selection_.sort_bytes();
    for (const std::optional<BitWorker>& started : workers_) bytes += started ? started->bytes() : 0;
    for (const SharedTopHits& shortlist : shortlists_) bytes += shortlist.keys.bytes();
  }

 private:
  void read_every_row() override {
    for_each_tile(all_rows(), 1, [&](const Tile& tile, unsigned) {
      // Taken as FP32 values, the bytes need no conversion.
      constexpr std::uint32_t kRunBytes = 256;
      const RowBlock& rows = tile.values;
      const RowBlock runs{rows.data, ((rows.rows - 1) * rows.stride_bytes + rows.dims) / kRunBytes,
                          kRunBytes / sizeof(float), DType::kF32, kRunBytes};
      if (runs.rows != 0) plan_.kernels->for_rows(runs).read_control(runs);
    });
  }

  [[nodiscard]] std::uint64_t* words_of(std::size_t query) { return &queries_[query * row_words_]; }

  [[nodiscard]] CpuScan scan_for(std::size_t query_count) const {
    const bool forced = plan_.few_queries == SIZE_MAX;
    return forced || query_count <= kMostQueriesUnpacked ? plan_.scan_for(query_count) : CpuScan::kPanels;
  }

  BitWorker& worker(unsigned thread) {
    std::optional<BitWorker>& slot = workers_[thread];
    return slot ? *slot : slot.emplace(kernels_, source_, plan_.rows_tile_rows);
  }

  void hand_in(std::size_t query, DistanceRange& range) {
    SharedTopHits& shared = shortlists_[query];
    const std::vector<Hit> hits = std::exchange(range.held, {});
    const std::lock_guard lock{shared.mutex};
    for (const Hit& hit : hits) shared.keys.offer(key_of(hit));
    if (const Key worst = shared.keys.worst()) range.beat(hit_of(worst));
  }

  // Calls run(pass, its first query in the batch).
  template <typename Run>
  void for_each_pass(const Batch& batch, const Run& run) {
    const std::uint32_t dims = source_.dims;
    batch.for_each_part(plan_.pass_queries, dims, [&](const Batch& pass, std::size_t first) {
      queries_.assign(pass.count * row_words_, 0);
      for (std::size_t query = 0; query < pass.count; ++query) {
        std::ranges::transform(std::span{pass.queries + query * dims, dims},
                               reinterpret_cast<std::uint8_t*>(words_of(query)), kernels::byte_of);
      }
      run(pass, first);
    });
  }

  // Calls work(tile, thread).
  template <typename Work>
  void for_each_tile(RowRange rows, std::size_t query_count, const Work& work) {
    if (rows.empty()) return;
    const Tasks tasks{plan_, CpuScan::kRows, rows, query_count};
    parallel_.for_each(tasks.size(), [&](std::size_t task, unsigned thread) {
      for (RowRange left = tasks[task]; !left.empty();) {
        const Tile tile = segments_.tile_at(left.begin, std::min(plan_.rows_tile_rows, left.size()));
        work(tile, thread);
        left.begin += tile.values.rows;
      }
    });
  }

  // Calls take(query, hits, the thread's DistanceRange for the query) with the eligible rows in that range, a
  // few at a time.
  template <typename Take>
  void scan(const Batch& pass, const Take& take) {
    const Stopwatch watch;
    for (std::vector<DistanceRange>& ranges : ranges_) {
      ranges.assign(pass.count, DistanceRange{});
      if (pass.bounds != nullptr) {
        std::transform(pass.bounds, pass.bounds + pass.count, ranges.begin(),
                       [](ScoreBounds bounds) { return DistanceRange{bounds}; });
      }
    }
    last_scan_ = scan_for(pass.count);
    for_each_tile(pass.rows & all_rows(), pass.count, [&](const Tile& tile, unsigned thread) {
      BitWorker& own = worker(thread);
      own.open(tile, pass.excluded);
      if (last_scan_ == CpuScan::kPanels) own.pack();
      // Threads start at different queries, so as to want different locks.
      std::size_t query = thread * pass.count / plan_.threads;
      for (std::size_t i = 0; i < pass.count; ++i, query = query + 1 < pass.count ? query + 1 : 0) {
        DistanceRange& range = ranges_[thread][query];
        const std::span hits = own.find(words_of(query), range.least, range.most_in(tile));
        if (!hits.empty()) take(query, hits, range);
      }
    });
    scan_seconds_ += watch.seconds();
  }

  const kernels::cpu::BitKernels& kernels_ = kernels::cpu::bit_kernels(plan_.kernels->name);
  const std::size_t row_words_ = kernels::ceil_div(source_.dims, 8U);
  std::vector<std::optional<BitWorker>> workers_{plan_.threads};
  std::vector<std::vector<DistanceRange>> ranges_{plan_.threads};
  std::vector<std::uint64_t> queries_;
  std::vector<SharedTopHits> shortlists_;

  CpuScan last_scan_ = CpuScan::kRows;
};

}  // namespace

std::unique_ptr<Engine> make_bit_engine(std::shared_ptr<CpuResident> resident, const DeviceOptions& options) {
  return std::make_unique<BitEngine>(std::move(resident), options);
}

}  // namespace hrxdb::backend::cpu
