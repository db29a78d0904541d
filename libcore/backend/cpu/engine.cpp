// The CPU's engine for rows of numbers. It picks an encoding for each pass, and hands the tiles to the
// threads.
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "backend/cpu/sketch_choice.h"
#include "backend/cpu/sketch_worker.h"
#include "backend/cpu/tile_engine.h"
#include "backend/cpu/worker.h"
#include "backend/sub_batch.h"
#include "base/cancellation.h"

namespace hrxdb::backend::cpu {
namespace {

constexpr std::size_t kScoreTaskRows = 1024;
constexpr std::size_t kRowsInFlight = 8;

std::string kernel_name(Encoding encoding, CpuScan values_scan) {
  if (info(encoding).is_head()) return std::string{info(encoding).name};
  if (encoding != Encoding::kValues) return fmt::format("sketch{}", info(encoding).name);
  return values_scan == CpuScan::kRows ? "rows" : "panels";
}

template <typename Workers>
std::size_t count_started(const Workers& workers) {
  return std::ranges::count_if(workers, [](const auto& worker) { return worker.has_value(); });
}

class CpuEngine final : public TileEngine {
 public:
  CpuEngine(std::shared_ptr<CpuResident> resident, const DeviceOptions& options)
      : TileEngine{std::move(resident), options}, choice_{source_, resident_->sketches, plan_, options} {}

  void reserve(std::size_t query_count, std::uint64_t /*k*/) override {
    reserve_queries(std::min(query_count, plan_.pass_queries));
    for (unsigned thread = 0; thread < plan_.threads; ++thread) worker(thread);
  }

  void expect_queries(std::uint64_t count) override { choice_.expect_queries(count); }

  void search(const Batch& batch, HitLists lists) override {
    const std::size_t pass_queries = plan_.pass_queries_for(batch, (batch.rows & all_rows()).size());
    batch.for_each_part(pass_queries, source_.dims, [&](const Batch& part, std::size_t first) {
      choice_.count_arrived(part.count);
      const HitLists own = lists.from(first, batch.k);
      if (const auto head = timed_choice([&] { return choice_.choose_head(part); })) {
        search_head(*head, part, own);
      } else {
        search_whole_rows(part, own);
      }
    });
  }

  void vote(const Batch& batch, const VoteRule& rule, std::vector<kernels::Votes>& votes) override {
    const RowRange rows = batch.rows & all_rows();
    vote_masks_.open(rows);
    for_each_pass(batch, [&](const Pass& pass, std::size_t first) {
      vote_masks_.set_families(rule.families.subspan(first));
      selection_.start(pass, std::bind_front(&VoteMasks::cast, &vote_masks_));
      choice_.count_arrived(pass.batch.count);
      const Encoding encoding = choice_.choose(pass.batch.count, batch.k);
      run_pass(rows, [&] { scan(encoding, rows, pass); });
      last_kernel_ = kernel_name(encoding, plan_.scan_for(pass.batch.count));
    });
    vote_masks_.count(rule.min_votes, votes);
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    for_each_pass(batch, [&](const Pass& pass, std::size_t first) {
      run_pass(all_rows(), [&] {
        for_each_tile(all_rows(), pass.batch.count, [&](const Tile& tile, Worker& worker) {
          worker.score_all(tile, pass, &scores[first * source_.rows], source_.rows);
        });
      });
    });
    last_kernel_ = "exact";
  }

  void score_rows(const Batch& batch, RowLists lists, std::span<float> scores) override {
    const auto score_pass = [&](const Pass& pass, std::size_t first) {
      const std::span starts = lists.starts.subspan(first, pass.batch.count + 1);
      parallel_.for_each_slice(
          starts.back() - starts.front(), kScoreTaskRows, [&](Slice slice, unsigned thread) {
            const std::size_t begin = starts.front() + slice.begin;
            const std::size_t end = starts.front() + slice.end;
            std::size_t query = std::ranges::upper_bound(starts, begin) - starts.begin() - 1;
            for (std::size_t i = begin; i < end; ++i) {
              if (i + kRowsInFlight < end)
                kernels::cpu::prefetch_row(segments_.locate(lists.rows[i + kRowsInFlight], 1).values, 0);
              while (i >= starts[query + 1]) ++query;
              scores[i] = worker(thread).score(segments_.tile_at(lists.rows[i], 1).values, pass, query);
            }
          });
    };
    for_each_pass(batch, score_pass, &PreparedQueries::prepare_exact);
    rows_rescored_ += lists.rows.size();
  }

  [[nodiscard]] RowStats row_stats() override {
    if (!row_stats_) {
      run_pass(all_rows(), [&] {
        for_each_tile(all_rows(), 1,
                      [](const Tile& tile, Worker& worker) { worker.collect_row_stats(tile); });
      });
    }
    return row_stats_.value_or(RowStats{});
  }

  void report(SearchStats& stats) const override {
    if (!last_kernel_.empty()) stats.kernel = fmt::format("{}-{}", last_kernel_, plan_.kernels->name);
    stats.rows_rescored = rows_rescored_;
    stats.bytes["vectors"] = segments_.bytes();
    stats.seconds["prepare"] = prepare_seconds_;
    stats.seconds["scan"] = scan_seconds_;
    stats.seconds["sort"] = sort_seconds_;
    stats.bytes["workspace"] = PreparedQueries::bytes(plan_, queries_.capacity()) + selection_.sort_bytes() +
                               count_started(workers_) * Worker::bytes(plan_) +
                               count_started(sketch_workers_) * SketchWorker::bytes(plan_);
    if (const std::uint64_t bytes = resident_->sketches.built_bytes()) {
      stats.seconds["sketch"] = sketch_seconds_;
      stats.bytes["sketch"] = bytes;
    }
  }

 private:
  using Prepare = decltype(&PreparedQueries::prepare_panel);

  void read_every_row() override {
    for_each_tile(all_rows(), 1, [&](const Tile& tile, Worker&) {
      plan_.kernels->for_rows(tile.values).read_control(tile.values);
    });
  }

  // Choosing may build a sketch.
  template <typename Choose>
  std::invoke_result_t<Choose> timed_choice(const Choose& choose) {
    const ScopedTimer timer{sketch_seconds_};
    return choose();
  }

  // The batch fits one pass.
  PassCounts search_pass(Encoding encoding, const Batch& batch, HitLists lists, std::uint64_t most_rescored) {
    PassCounts counts;
    for_each_pass(batch, [&](const Pass& pass, std::size_t) {
      selection_.start(pass, lists);
      selection_.limit_rescoring(most_rescored);
      const RowRange rows = batch.rows & all_rows();
      counts = run_pass(rows, [&] { scan(encoding, rows, pass); });
    });
    const ScopedTimer timer{sort_seconds_};
    selection_.finish(parallel_, batch.count, plan_.kernels->panel_queries);
    last_kernel_ = kernel_name(encoding, plan_.scan_for(batch.count));
    return counts;
  }

  void search_whole_rows(const Batch& batch, HitLists lists) {
    const Encoding encoding = timed_choice([&] { return choice_.choose(batch.count, batch.k); });
    const PassCounts counts = search_pass(encoding, batch, lists, UINT64_MAX);
    if (encoding != Encoding::kValues && (batch.rows & all_rows()) == all_rows() && batch.bounds == nullptr) {
      choice_.observe(encoding, batch.k,
                      static_cast<double>(counts.survivors) / static_cast<double>(batch.count));
    }
  }

  void search_head(const ChosenHead& head, const Batch& batch, HitLists lists) {
    const auto most_rescored = static_cast<std::uint64_t>(std::max(head.affordable, 2 * head.rescored));
    const PassCounts counts = search_pass(head.encoding, batch, lists, most_rescored);
    std::vector<std::size_t> abandoned;
    for (std::size_t query = 0; query < batch.count; ++query) {
      if (selection_.is_abandoned(query)) abandoned.push_back(query);
    }
    choice_.observe_head(head, batch, counts.rows_rescored, abandoned.size());
    search_again(batch, abandoned, source_.dims, lists, std::bind_front(&CpuEngine::search_whole_rows, this));
    if (2 * abandoned.size() <= batch.count) last_kernel_ = info(head.encoding).name;
  }

  void reserve_queries(std::size_t count) {
    queries_.reserve(count);
    selection_.reserve(count);
  }

  Worker& worker(unsigned thread) {
    return workers_[thread] ? *workers_[thread] : workers_[thread].emplace(plan_);
  }

  SketchWorker& sketch_worker(unsigned thread) {
    std::optional<SketchWorker>& slot = sketch_workers_[thread];
    return slot ? *slot : slot.emplace(plan_, segments_, selection_);
  }

  // Calls run(pass, its first query in the batch).
  template <typename Run>
  void for_each_pass(const Batch& batch, const Run& run, Prepare prepare = &PreparedQueries::prepare_panel) {
    batch.for_each_part(plan_.pass_queries, source_.dims, [&](const Batch& part, std::size_t first) {
      const Stopwatch watch;
      reserve_queries(part.count);
      for_each_panel(part.count, [&](Slice panel) { (queries_.*prepare)(part, panel.begin); });
      prepare_seconds_ += watch.seconds();
      run(Pass{part, queries_}, first);
    });
  }

  template <typename Work>
  void for_each_panel(std::size_t query_count, const Work& work) {
    parallel_.for_each_slice(query_count, plan_.kernels->panel_queries,
                             [&](Slice panel, unsigned) { work(panel); });
  }

  // Each thread calls work(tile, thread) until no task is left, and then finish(thread).
  template <typename Work, typename Finish>
  void run_tasks(CpuScan scan, RowRange rows, std::size_t query_count, const Work& work,
                 const Finish& finish) {
    if (rows.empty()) return;
    const Tasks tasks{plan_, scan, rows, query_count};
    const auto aligned = [&](std::uint64_t row) {
      return scan == CpuScan::kCodes ? segments_.next_group(row) : row;
    };
    std::atomic<std::size_t> next_task = 0;
    parallel_.for_each(std::min<std::size_t>(tasks.size(), plan_.threads), [&](std::size_t, unsigned thread) {
      for (std::size_t task = next_task++; task < tasks.size(); task = next_task++) {
        throw_if_cancelled();
        const RowRange range = tasks[task];
        for (std::uint64_t row = aligned(range.begin), end = aligned(range.end); row < end;) {
          const Tile tile = segments_.locate(row, std::min<std::uint64_t>(plan_.tile_rows(scan), end - row));
          work(tile, thread);
          // Verify the rows' checksums after the work, which has brought them into the cache.
          if (scan != CpuScan::kCodes) tile.values.check();
          row += tile.values.rows;
        }
      }
      finish(thread);
    });
  }

  // Calls work(tile, worker) on each tile of the stored values.
  template <typename Work>
  void for_each_tile(RowRange rows, std::size_t query_count, const Work& work) {
    run_tasks(
        plan_.scan_for(query_count), rows, query_count,
        [&](const Tile& tile, unsigned thread) { work(tile, worker(thread)); }, [](unsigned) {});
  }

  void scan_values(RowRange rows, const Pass& pass) {
    for_each_tile(rows, pass.batch.count,
                  [&](const Tile& tile, Worker& worker) { worker.search(tile, pass, selection_); });
  }

  void scan_codes(const SketchCoverage& coverage, const AxisRun& part, const Pass& pass) {
    for_each_panel(pass.batch.count, [&](Slice panel) {
      queries_.encode(pass.batch.metric, part.sketch, panel.begin, panel.end);
    });
    const auto search = [&](const Tile& tile, unsigned thread) {
      sketch_worker(thread).search(tile, coverage.segments[tile.segment].slice(tile.offset, tile.values.rows),
                                   pass);
    };
    run_tasks(CpuScan::kCodes, part.rows, pass.batch.count, search,
              [&](unsigned thread) { sketch_worker(thread).finish(pass); });
  }

  void scan(Encoding encoding, RowRange rows, const Pass& pass) {
    if (encoding == Encoding::kValues) {
      scan_values(rows, pass);
      return;
    }
    const SketchCoverage& coverage = resident_->sketches.coverage(encoding);
    for (const AxisRun& part : coverage.parts) {
      const RowRange shared = part.rows & rows;
      if (shared.empty()) continue;
      if (part.sketch.axis != nullptr) {
        scan_codes(coverage, {{segments_.group_of(shared.begin), shared.end}, part.sketch}, pass);
      } else {
        scan_values(shared, pass);
      }
    }
  }

  // Runs one pass and adds up the workers' counts. A pass over every row also records the row statistics.
  template <typename Run>
  PassCounts run_pass(RowRange rows, const Run& run) {
    const Stopwatch watch;
    try {
      run();
    } catch (...) {
      // A row could not be read, or the call was cancelled. What the workers hold must not reach the next
      // search.
      for (auto& worker : workers_) worker.reset();
      for (auto& worker : sketch_workers_) worker.reset();
      throw;
    }
    PassCounts total;
    for (unsigned thread = 0; thread < plan_.threads; ++thread) {
      if (auto& worker = workers_[thread]) total.add(worker->take_counts());
      if (auto& worker = sketch_workers_[thread]) total.add(worker->take_counts());
    }
    if (rows == all_rows()) row_stats_ = total.row_stats;
    rows_rescored_ += total.rows_rescored;
    scan_seconds_ += watch.seconds();
    return total;
  }

  SketchChoice choice_;
  // Each is made when its thread first has a task for it.
  std::vector<std::optional<Worker>> workers_{plan_.threads};
  std::vector<std::optional<SketchWorker>> sketch_workers_{plan_.threads};
  PreparedQueries queries_{plan_};

  std::optional<RowStats> row_stats_;
  std::string last_kernel_;
  std::uint64_t rows_rescored_ = 0;
  double prepare_seconds_ = 0;
  double sketch_seconds_ = 0;
  double sort_seconds_ = 0;
};

}  // namespace

std::unique_ptr<Engine> CpuResident::make_engine(const DeviceOptions& options) {
  if (!source.documents.empty()) return make_document_engine(shared_from_this(), options);
  if (encoding == Encoding::kBits) return make_bit_engine(shared_from_this(), options);
  return std::make_unique<CpuEngine>(shared_from_this(), options);
}

}  // namespace hrxdb::backend::cpu
