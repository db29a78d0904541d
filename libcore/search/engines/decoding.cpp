// Searches row groups as they are decoded.
//
// The first pass over a group streams it: each thread decodes a few megabytes, searches them while they are
// in the cache, and reuses the memory. A group that is needed again is decoded for good, into DecodedRows.
// Runs of such groups get an ordinary engine, so a long job pays for decoding twice and is then as quick as
// on any other file.
#include "search/engines/decoding.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/memory.h"
#include "base/stopwatch.h"
#include "search/engines/scan_checkpoint.h"
#include "search/engines/sharded.h"
#include "search/placement.h"
#include "store/decoded_rows.h"
#include "store/row_groups.h"

namespace hrxdb::engines {
namespace {

using backend::Batch;
using backend::Source;

// A piece must repay making an engine for it, and preparing the queries again.
constexpr std::uint64_t kLeastPieceBytes = 4 << 20;
constexpr std::uint64_t kMostCpuPieceBytes = 32 << 20;
constexpr std::uint64_t kGpuPieceBytes = 128 << 20;
constexpr std::uint64_t kPieceRowsPerQuery = 4;
// The threads wait for each other before a pass can be saved, so each gets this many tasks in between.
constexpr std::size_t kTasksPerSave = 8;
constexpr std::size_t kMostHeldRuns = 16;
constexpr std::uint64_t kLeastEngineBytes = 16 << 20;

class DecodingEngine final : public ShardedEngine {
 public:
  DecodingEngine(Corpus corpus, RowRange rows, Source source, bool is_cpu, MakeEngine make,
                 DeviceOptions options)
      : ShardedEngine{source, options.threads},
        corpus_{std::move(corpus)},
        first_row_{rows.begin},
        source_{std::move(source)},
        is_cpu_{is_cpu},
        make_{std::move(make)},
        options_{std::move(options)} {
    const std::uint64_t small_bytes = options_.memory_bytes != 0
                                          ? std::min(options_.memory_bytes / 2, DecodedRows::kMemoryBytes)
                                          : DecodedRows::kMemoryBytes;
    for (const RowGroup& group : row_groups(corpus_.impl(), rows)) {
      const RowRange own = group.rows & rows;
      // So few rows stay in memory, where keeping them costs little.
      const bool is_small = group.is_decoded() || group.segment->decoded->bytes() <= small_bytes;
      parts_.push_back({group, {own.begin - first_row_, own.end - first_row_}, is_small});
      cursor_bytes_ = std::max(cursor_bytes_, group.cursor_bytes());
    }
  }

  void search(const Batch& batch, backend::HitLists lists) override {
    begin_pass(batch);
    if (batch.journal == nullptr || tasks_.empty()) {
      ShardedEngine::search(batch, lists);
    } else {
      search_and_save(batch, lists);
    }
    end_pass();
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    begin_pass(batch);
    ShardedEngine::score_all(batch, scores);
    end_pass();
  }

  void vote(const Batch& batch, const backend::VoteRule& rule, std::vector<kernels::Votes>& votes) override {
    begin_pass(batch);
    ShardedEngine::vote(batch, rule, votes);
    end_pass();
  }

  void score_rows(const Batch& batch, backend::RowLists lists, std::span<float> scores) override {
    std::vector<std::uint64_t> rows(lists.rows.begin(), lists.rows.end());
    for (std::uint64_t& row : rows) row += first_row_;
    decode_groups_of(corpus_.impl(), rows);
    inner().score_rows(batch, lists, scores);
  }

  // Rows that no search has needed are never read, so they do not count.
  [[nodiscard]] backend::RowStats row_stats() override { return row_stats_; }

  void reserve(std::size_t /*query_count*/, std::uint64_t /*k*/) override {}
  [[nodiscard]] std::size_t preferred_batch() const override {
    return held_.empty() ? SIZE_MAX : held_.begin()->second.engine().preferred_batch();
  }
  [[nodiscard]] bool is_streamed() const override {
    if (!held_.empty()) return held_.begin()->second.engine().is_streamed();
    return !std::ranges::all_of(parts_, &Part::is_to_be_kept);
  }

  void report(SearchStats& stats) const override {
    add_stats(stats, stats_);
    for (const auto& [first, shard] : held_) add_stats(stats, stats_of(shard.engine()));
    stats.rows_rescored += stats_of(inner()).rows_rescored;
  }

  backend::Benchmarks benchmarks() override {
    const auto whole = [this] {
      for (Part& part : parts_) part.is_to_be_kept = true;
      begin_pass({});
      return held(runs_.front()).engine().benchmarks();
    };
    return {[whole] { return whole().time_read_control(); },
            [whole](const Batch& batch) { return whole().time_scan(batch); }};
  }

 private:
  struct Part {
    RowGroup group;
    RowRange rows;  // In the engine's numbers.
    bool is_to_be_kept = false;
  };

  static void append(std::vector<RowRange>& ranges, RowRange rows, std::uint64_t long_enough = kAllRows) {
    if (ranges.empty() || ranges.back().end != rows.begin || ranges.back().size() >= long_enough) {
      ranges.push_back(rows);
    } else {
      ranges.back().end = rows.end;
    }
  }

  [[nodiscard]] std::uint64_t row_bytes() const { return source_.dims * value_bytes(corpus_.dtype()); }

  // Sorts the groups that the batch needs into tasks to stream and runs to search in place.
  void begin_pass(const Batch& batch) {
    excluded_ = batch.excluded;
    pass_stats_ = {};
    plan_pieces(batch);
    std::vector<RowGroup> wanted_again;
    tasks_.clear();
    for (Part& part : parts_) {
      const RowRange rows = part.rows & batch.rows;
      if (part.group.is_decoded() || contains_all(excluded_, rows)) continue;
      if (std::exchange(part.is_to_be_kept, true)) {
        wanted_again.push_back(part.group);
      } else {
        append(tasks_, rows, piece_rows_);
      }
    }
    {
      const ScopedTimer timer{stats_.seconds["decode"]};
      decode(std::move(wanted_again), options_.threads, options_.memory_bytes);
    }

    // Another thread may have decoded a group meanwhile, and it must not be searched twice.
    std::vector<RowRange> runs;
    auto task = tasks_.begin();
    for (const Part& part : parts_) {
      while (task != tasks_.end() && task->end <= part.rows.begin) ++task;
      if (part.group.is_decoded() && (task == tasks_.end() || task->begin >= part.rows.end))
        append(runs, part.rows);
    }
    if (runs != runs_) release_held();
    runs_ = std::move(runs);
  }

  void plan_pieces(const Batch& batch) {
    const std::uint64_t wanted = is_cpu_ ? std::clamp(batch.count * kPieceRowsPerQuery * row_bytes(),
                                                      kLeastPieceBytes, kMostCpuPieceBytes)
                                         : kGpuPieceBytes;
    const std::uint64_t piece_bytes =
        options_.memory_bytes != 0 ? std::min(wanted, options_.memory_bytes / 4) : wanted;
    piece_rows_ = std::clamp<std::uint64_t>(piece_bytes / row_bytes(), 1, source_.rows);
    // The workspace holds the queries in two or three forms, and the hits are held twice.
    const std::uint64_t query_bytes =
        3 * sizeof(float) * source_.dims + 2 * sizeof(Hit) * std::min(batch.k, piece_rows_);
    workers_ = decoding_threads(cursor_bytes_ + 2 * piece_bytes + batch.count * query_bytes, options_.threads,
                                options_.memory_bytes);
    query_count_ = batch.count;
  }

  void end_pass() {
    if (pass_stats_.bad_rows > row_stats_.bad_rows)
      row_stats_ = {pass_stats_.bad_rows, pass_stats_.first_bad_row, row_stats_.zero_rows};
    row_stats_.zero_rows = std::max(row_stats_.zero_rows, pass_stats_.zero_rows);
    // An engine around this one asks for the counts only once, and would miss a group that is first read
    // later.
    if (row_stats_.bad_rows > 0 && !corpus_.impl().skip_bad)
      throw corpus_.impl().bad_row_error(first_row_ + row_stats_.first_bad_row);
  }

  void search_and_save(const Batch& batch, backend::HitLists lists) {
    BestLists best{batch, lists};
    ScanCheckpoint checkpoint{batch, source_, 0, lists, best};
    Batch rest = batch;
    rest.journal = nullptr;
    while (!checkpoint.left().empty()) {
      rest.rows = checkpoint.left();
      const auto next = std::ranges::upper_bound(tasks_, rest.rows.begin, {}, &RowRange::end);
      if (std::cmp_greater(tasks_.end() - next, kTasksPerSave * workers_))
        rest.rows.end = next[static_cast<std::ptrdiff_t>(kTasksPerSave * workers_)].begin;
      pass_stats_ = {};
      search_into(rest, best, [](Shard&) {});
      backend::RowStats own = pass_stats_;
      own.first_bad_row -= rest.rows.begin;
      checkpoint.advance(rest.rows, own);
    }
    pass_stats_ = checkpoint.row_stats();
  }

  void for_each_shard(RowRange wanted, const Visit& visit) override {
    for (const RowRange run : runs_) {
      if (contains_all(excluded_, run & wanted)) continue;
      Shard& shard = held(run);
      visit(shard);
      // A run may be visited once for each stretch of search_and_save(), but must count only once.
      if (wanted.begin <= run.begin || tasks_.empty()) pass_stats_.add(shard.engine().row_stats(), run.begin);
      if (runs_.size() > kMostHeldRuns) release_held();
    }

    std::vector<RowRange> tasks;
    for (const RowRange task : tasks_) {
      if (!(task & wanted).empty()) tasks.push_back(task & wanted);
    }
    if (tasks.empty()) return;
    const auto workers = static_cast<unsigned>(std::min<std::size_t>(workers_, tasks.size()));
    DeviceOptions options = share_of_options(is_cpu_ ? 2 * workers : 1);
    options.threads = std::max(threads_for(options_.threads) / (is_cpu_ ? workers : 1), 1U);
    options.expected_queries = is_cpu_ ? query_count_ : 0;
    if (!is_cpu_) options.sketch = Sketch::kNone;  // The upload takes longer than the scan.
    std::vector<std::shared_ptr<std::byte>> buffers(workers);
    Parallel{workers}.for_each(tasks.size(), [&](std::size_t i, unsigned thread) {
      if (!buffers[thread]) buffers[thread] = allocate_pages(2 * piece_rows_ * row_bytes());
      if (!buffers[thread]) throw std::bad_alloc{};
      stream(tasks[i], buffers[thread], options, visit);
    });
  }

  // Each piece is searched while the next is decoded into the other half of the buffer, if a thread is idle.
  void stream(RowRange left, const std::shared_ptr<std::byte>& buffer, const DeviceOptions& options,
              const Visit& visit) {
    RowCursor cursor{corpus_.impl()};
    double seconds = 0;
    std::size_t count = 0;
    const auto next_piece = [&] {
      const ScopedTimer timer{seconds};
      const RowRange rows = left & RowRange{.end = left.begin + piece_rows_};
      left.begin = rows.end;
      std::byte* half = buffer.get() + count++ % 2 * piece_rows_ * row_bytes();
      Source piece{cursor.read({first_row_ + rows.begin, first_row_ + rows.end}, half), rows.size(),
                   source_.dims, buffer};
      piece.sketches.resize(piece.segments.size());
      piece.first_row = rows.begin;
      return piece;
    };
    const Parallel both{std::min(threads_for(options_.threads), 2U)};
    for (Source piece = next_piece(), next; piece.rows > 0; piece = std::exchange(next, {})) {
      both.for_each(2, [&](std::size_t step, unsigned /*thread*/) {
        step == 0 ? search_piece(piece, options, visit) : void(next = next_piece());
      });
    }
    const std::scoped_lock lock{stats_mutex_};
    stats_.seconds["decode"] += seconds;
  }

  void search_piece(const Source& piece, const DeviceOptions& options, const Visit& visit) {
    std::unique_lock device{device_mutex_, std::defer_lock};
    if (!is_cpu_) device.lock();
    Shard shard{{piece.first_row, piece.first_row + piece.rows}, make_(piece, options)};
    visit(shard);
    const backend::RowStats own = shard.engine().row_stats();
    const std::scoped_lock lock{stats_mutex_};
    pass_stats_.add(own, piece.first_row);
    add_peak_stats(stats_, stats_of(shard.engine()));
  }

  [[nodiscard]] DeviceOptions share_of_options(std::uint64_t sharers) const {
    DeviceOptions options = options_;
    options.memory_bytes =
        std::max(options_.memory_bytes / sharers, std::min(options_.memory_bytes, kLeastEngineBytes));
    return options;
  }

  Shard& held(RowRange run) {
    if (const auto found = held_.find(run.begin); found != held_.end()) return found->second;
    const bool is_kept = runs_.size() <= kMostHeldRuns;
    DeviceOptions options = share_of_options(is_kept ? runs_.size() : 1);
    if (!is_kept) options.expected_queries = 0;
    return held_.emplace(run.begin, Shard{run, make_(source_.slice(run), options)}).first->second;
  }

  void release_held() {
    for (const auto& [first, shard] : held_) add_peak_stats(stats_, stats_of(shard.engine()));
    held_.clear();
  }

  Corpus corpus_;
  std::uint64_t first_row_;
  Source source_;
  bool is_cpu_;
  MakeEngine make_;
  DeviceOptions options_;
  std::vector<Part> parts_;
  std::uint64_t cursor_bytes_ = 0;
  std::vector<RowRange> runs_;           // Of decoded groups.
  std::map<std::uint64_t, Shard> held_;  // The engines of runs, by their first row.

  // For the current pass.
  RowSet excluded_;
  std::vector<RowRange> tasks_;
  std::uint64_t piece_rows_ = 1;
  unsigned workers_ = 1;
  std::size_t query_count_ = 0;
  backend::RowStats pass_stats_;

  std::mutex device_mutex_;
  std::mutex stats_mutex_;
  backend::RowStats row_stats_;
  SearchStats stats_;
};

}  // namespace

EnginePtr decoding(const Corpus& corpus, RowRange rows, bool is_cpu, MakeEngine make,
                   const DeviceOptions& options) {
  Source source = lazy_source_of(corpus);
  if (rows.size() < source.rows) source = source.slice(rows);
  if (std::ranges::all_of(row_groups(corpus.impl(), rows), &RowGroup::is_decoded))
    return make(source, options);
  return std::make_unique<DecodingEngine>(corpus, rows, std::move(source), is_cpu, std::move(make), options);
}

}  // namespace hrxdb::engines
