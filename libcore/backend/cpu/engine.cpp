// Takes a batch through the corpus on all threads.
#include "backend/cpu/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "backend/cpu/plan.h"
#include "backend/cpu/prepared_queries.h"
#include "backend/cpu/selection.h"
#include "backend/cpu/sketch_choice.h"
#include "backend/cpu/sketch_worker.h"
#include "backend/cpu/worker.h"
#include "base/stopwatch.h"
#include "base/thread_pool.h"

namespace hrxdb::backend::cpu {
namespace {

constexpr std::size_t kScoreTaskRows = 1024;
constexpr std::size_t kRowsInFlight = 8;

std::string_view kernel_name(unsigned bits, Scan values_scan) {
  if (bits != kStoredValues) return bits == 4 ? "sketch4" : "sketch8";
  return values_scan == Scan::kRows ? "rows" : "panels";
}

template <typename Workers>
std::size_t count_started(const Workers& workers) {
  return std::ranges::count_if(workers, [](const auto& worker) { return worker.has_value(); });
}

class CpuEngine final : public Engine {
 public:
  CpuEngine(std::shared_ptr<CpuResident> resident, const DeviceOptions& options)
      : resident_{std::move(resident)},
        source_{resident_->source()},
        plan_{source_.dims, options},
        choice_{source_, resident_->sketches(), plan_, options} {}

  void reserve(std::size_t query_count, std::uint64_t /*k*/) override {
    reserve_queries(std::min(query_count, plan_.pass_queries));
    for (unsigned thread = 0; thread < plan_.threads; ++thread) worker(thread);
  }

  void search(const Batch& batch, HitLists lists) override {
    for_each_pass(batch, [&](const Pass& pass, std::size_t first) {
      const std::size_t count = pass.batch.count;
      selection_.start(pass, lists.from(first, batch.k));
      const Stopwatch choice_watch;
      const unsigned bits = choice_.choose(count, batch.k, parallel_);
      sketch_seconds_ += choice_watch.seconds();

      const RowRange rows = batch.rows & all_rows();
      const Tally tally = run_pass(rows, [&] { scan(bits, rows, pass); });
      if (bits != kStoredValues && rows == all_rows() && batch.bounds == nullptr) {
        choice_.observe(bits, batch.k, static_cast<double>(tally.survivors) / static_cast<double>(count));
      }

      const Stopwatch watch;
      selection_.finish(parallel_, count, plan_.kernels->panel_queries);
      sort_seconds_ += watch.seconds();
      last_kernel_ = kernel_name(bits, plan_.scan_for(count));
    });
  }

  void vote(const Batch& batch, const Poll& poll, std::vector<kernels::Votes>& votes) override {
    const RowRange rows = batch.rows & all_rows();
    ballots_.open(rows);
    for_each_pass(batch, [&](const Pass& pass, std::size_t first) {
      ballots_.seat(poll.families.subspan(first));
      selection_.start(pass, ballots_);
      const unsigned bits = choice_.choose(pass.batch.count, batch.k, parallel_);
      run_pass(rows, [&] { scan(bits, rows, pass); });
      last_kernel_ = kernel_name(bits, plan_.scan_for(pass.batch.count));
    });
    ballots_.count(poll.min_votes, votes);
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
    for_each_pass(batch, [&](const Pass& pass, std::size_t first) {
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
    });
    rows_rescored_ += lists.rows.size();
  }

  void gather(std::span<const std::uint64_t> rows, std::span<float> values) override {
    source_.gather(rows, values);
  }

  [[nodiscard]] Census census() override {
    if (!census_) {
      run_pass(all_rows(), [&] {
        for_each_tile(all_rows(), 1, [](const Tile& tile, Worker& worker) { worker.take_census(tile); });
      });
    }
    return census_.value_or(Census{});
  }

  [[nodiscard]] std::size_t preferred_batch() const override { return plan_.pass_queries; }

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
    if (const std::uint64_t bytes = resident_->sketches().built_bytes()) {
      stats.seconds["sketch"] = sketch_seconds_;
      stats.bytes["sketch"] = bytes;
    }
  }

  double time_read_control() override {
    const Stopwatch watch;
    for_each_tile(all_rows(), 1, [&](const Tile& tile, Worker&) {
      plan_.kernels->for_rows(tile.values).read_control(tile.values);
    });
    return watch.seconds();
  }

  double time_scan(const Batch& batch) override { return time_fused_scan(*this, batch, scan_seconds_); }

  [[nodiscard]] std::vector<std::string> schedules(std::size_t query_count) const override {
    return plan_.variations(query_count);
  }

 private:
  [[nodiscard]] RowRange all_rows() const { return {0, source_.rows}; }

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
  void for_each_pass(const Batch& batch, const Run& run) {
    for (std::size_t first = 0; first < batch.count; first += plan_.pass_queries) {
      const Stopwatch watch;
      const Batch part = batch.part(first, std::min(plan_.pass_queries, batch.count - first), source_.dims);
      reserve_queries(part.count);
      for_each_panel(part.count, [&](Slice panel) { queries_.prepare_panel(part, panel.begin); });
      prepare_seconds_ += watch.seconds();
      run(Pass{part, queries_}, first);
    }
  }

  template <typename Work>
  void for_each_panel(std::size_t query_count, const Work& work) {
    parallel_.for_each_slice(query_count, plan_.kernels->panel_queries,
                             [&](Slice panel, unsigned) { work(panel); });
  }

  // Each thread calls work(tile, thread) until no task is left, and then finish(thread).
  template <typename Work, typename Finish>
  void run_tasks(Scan scan, RowRange rows, std::size_t query_count, const Work& work, const Finish& finish) {
    if (rows.empty()) return;
    const Tasks tasks{plan_, scan, rows, query_count};
    const auto aligned = [&](std::uint64_t row) {
      return scan == Scan::kCodes ? segments_.next_group(row) : row;
    };
    std::atomic<std::size_t> next_task = 0;
    parallel_.for_each(std::min<std::size_t>(tasks.size(), plan_.threads), [&](std::size_t, unsigned thread) {
      for (std::size_t task = next_task++; task < tasks.size(); task = next_task++) {
        const RowRange range = tasks[task];
        for (std::uint64_t row = aligned(range.begin), end = aligned(range.end); row < end;) {
          const Tile tile = segments_.locate(row, std::min<std::uint64_t>(plan_.tile_rows(scan), end - row));
          work(tile, thread);
          // Only now, as the work has brought the rows into the cache.
          if (scan != Scan::kCodes) tile.values.check();
          row += tile.values.rows;
        }
      }
      finish(thread);
    });
  }

  // Of the stored values.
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

  void scan_codes(const Coverage& coverage, const Part& part, const Pass& pass) {
    for_each_panel(pass.batch.count, [&](Slice panel) {
      queries_.encode(pass.batch.metric, part.axis, panel.begin, panel.end);
    });
    const auto search = [&](const Tile& tile, unsigned thread) {
      sketch_worker(thread).search(tile, coverage.segments[tile.segment].slice(tile.offset, tile.values.rows),
                                   pass);
    };
    run_tasks(Scan::kCodes, part.rows, pass.batch.count, search,
              [&](unsigned thread) { sketch_worker(thread).finish(pass); });
  }

  void scan(unsigned bits, RowRange rows, const Pass& pass) {
    if (bits == kStoredValues) {
      scan_values(rows, pass);
      return;
    }
    const Coverage& coverage = resident_->sketches().coverage(bits);
    for (const Part& part : coverage.parts) {
      const RowRange shared = part.rows & rows;
      if (shared.empty()) continue;
      if (part.axis != nullptr) {
        scan_codes(coverage, {{segments_.group_of(shared.begin), shared.end}, part.axis}, pass);
      } else {
        scan_values(shared, pass);
      }
    }
  }

  // If `run` sees every row, it takes the census.
  template <typename Run>
  Tally run_pass(RowRange rows, const Run& run) {
    const Stopwatch watch;
    try {
      run();
    } catch (...) {
      // A row could not be read. What the workers hold must not reach the next search.
      for (auto& worker : workers_) worker.reset();
      for (auto& worker : sketch_workers_) worker.reset();
      throw;
    }
    Tally total;
    for (unsigned thread = 0; thread < plan_.threads; ++thread) {
      if (auto& worker = workers_[thread]) total.add(worker->take_tally());
      if (auto& worker = sketch_workers_[thread]) total.add(worker->take_tally());
    }
    if (rows == all_rows()) census_ = total.census;
    rows_rescored_ += total.rows_rescored;
    scan_seconds_ += watch.seconds();
    return total;
  }

  std::shared_ptr<CpuResident> resident_;
  const Source& source_;
  Segments segments_{source_.segments};
  Plan plan_;
  SketchChoice choice_;
  Parallel parallel_{plan_.threads};
  // Each is made when its thread first has a task for it.
  std::vector<std::optional<Worker>> workers_{plan_.threads};
  std::vector<std::optional<SketchWorker>> sketch_workers_{plan_.threads};
  PreparedQueries queries_{plan_};
  Selection selection_;
  Ballots ballots_;

  std::optional<Census> census_;
  std::string_view last_kernel_;
  std::uint64_t rows_rescored_ = 0;
  double prepare_seconds_ = 0;
  double sketch_seconds_ = 0;
  double scan_seconds_ = 0;
  double sort_seconds_ = 0;
};

}  // namespace

std::unique_ptr<Engine> CpuResident::make_engine(const DeviceOptions& options) {
  return std::make_unique<CpuEngine>(shared_from_this(), options);
}

}  // namespace hrxdb::backend::cpu
