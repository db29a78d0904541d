// The timing loop: warm-ups, timed samples, and then single queries.
#include "bench/timing.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <vector>

#include "base/errors.h"
#include "base/stopwatch.h"
#include "bench/generator.h"
#include "bench/trial.h"
#include "search/searcher_impl.h"

namespace hrxdb::bench {
namespace {

// Holds the current batch of queries and its answers, and times each kind of work on it.
class Rounds {
 public:
  Rounds(const Trial& trial, Searcher& searcher)
      : trial_{trial},
        searcher_{searcher},
        dims_{trial.corpus.dims()},
        memory_{allocate_rows<float>(trial.workload.batch, trial.corpus.dims())},
        queries_{memory_.get(), trial.workload.batch * dims_} {
    searcher.reserve(trial.workload.batch, trial.workload.hits());
  }

  void load(std::uint64_t first_query, Parallel& parallel) {
    first_query_ = first_query;
    trial_.queries.fill(first_query, queries_, parallel);
    if (trial_.workload.exclude_best == 0) return;
    searcher_.search(queries_, trial_.finding_exclusions(), results_);
    rules_.clear();
    for (std::size_t i = 0; i < results_.size(); ++i) rules_.push_back(excluding(results_.hits(i)));
  }

  double time_read_control() { return benchmarks().time_read_control(); }
  double time_search() { return time_search(0, trial_.workload.batch, results_); }
  [[nodiscard]] const Results& results() const { return results_; }

  // Throws for a bad query. It would be answered at once and flatter the time, and an engine takes only good
  // ones.
  void require_good_queries() const {
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (results_.error(i).empty()) continue;
      throw data_error(
          fmt::format("query {} ({}): {}", first_query_ + i, trial_.queries.description(), results_.error(i)),
          "name a file of good queries with -q");
    }
  }

  // Times the engine's scan alone, without per-query exclusions or grouping.
  double time_scan() {
    const std::vector bounds(trial_.workload.threshold_hits > 0 ? trial_.workload.batch : 0,
                             trial_.options.bounds);
    return benchmarks().time_scan({.queries = queries_.data(),
                                   .count = trial_.workload.batch,
                                   .metric = trial_.options.metric,
                                   .k = trial_.workload.hits(),
                                   .excluded = trial_.options.excluded,
                                   .bounds = bounds.empty() ? nullptr : bounds.data()});
  }

  // Call after time_search(), whose answers these must match.
  void time_one_by_one(std::uint64_t count, Timings& timings) {
    Results alone;
    time_search(0, 1, alone);  // A single query takes another kernel, which needs its own warm-up.
    for (std::size_t i = 0; i < std::min<std::uint64_t>(count, results_.size()); ++i) {
      timings.one_by_one.push_back(time_search(i, 1, alone));
      timings.against_batch.compare(first_query_ + i, alone.hits(0), results_.hits(i));
    }
  }

 private:
  double time_search(std::size_t first, std::size_t count, Results& results) {
    const std::span rules = rules_.empty() ? std::span{rules_} : std::span{rules_}.subspan(first, count);
    const Stopwatch stopwatch;
    searcher_.search(queries_.subspan(first * dims_, count * dims_), rules, trial_.options, results);
    return stopwatch.seconds();
  }

  backend::Benchmarks benchmarks() { return searcher_.impl().engine->benchmarks(); }

  const Trial& trial_;
  Searcher& searcher_;
  std::size_t dims_;
  std::shared_ptr<float> memory_;
  std::span<float> queries_;
  std::uint64_t first_query_ = 0;
  std::vector<QueryRules> rules_;
  Results results_;
};

// Adds to `total` what happened between two readings.
void add_difference(SearchStats before, const SearchStats& after, SearchStats& total) {
  total.device = after.device;
  total.kernel = after.kernel;
  total.bytes = after.bytes;
  total.queries += after.queries - before.queries;
  total.rows_rescored += after.rows_rescored - before.rows_rescored;
  for (const auto& [phase, seconds] : after.seconds) {
    if (seconds > before.seconds[phase]) total.seconds[phase] += seconds - before.seconds[phase];
  }
}

}  // namespace

double median(Samples samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

double percentile_95(Samples samples) {
  std::ranges::sort(samples);
  return samples[(samples.size() * 95 + 99) / 100 - 1];
}

Timings time_trial(const Trial& trial, Searcher& searcher, const AnswerKey& key, std::uint64_t one_by_one,
                   Parallel& parallel) {
  const Workload& workload = trial.workload;
  Rounds rounds{trial, searcher};
  Timings timings;

  for (std::uint64_t warmup = 0; warmup < workload.warmups; ++warmup) {
    rounds.load(trial.timed_queries() + warmup * workload.batch, parallel);
    timings.warmups.push_back(rounds.time_search());
    rounds.time_read_control();
  }

  for (std::uint64_t sample = 0; sample < workload.samples; ++sample) {
    rounds.load(sample * workload.batch, parallel);
    timings.read_control.push_back(rounds.time_read_control());
    const SearchStats before = searcher.stats();
    timings.search.push_back(rounds.time_search());
    add_difference(before, searcher.stats(), timings.stats);
    rounds.require_good_queries();
    timings.scan.push_back(rounds.time_scan());
    key.mark(sample * workload.batch, rounds.results(), timings.against_reference);
  }

  timings.resources = searcher.impl().engine->benchmarks().scan_resources();

  if (workload.batch > 1 && one_by_one > 0) rounds.time_one_by_one(one_by_one, timings);
  return timings;
}

}  // namespace hrxdb::bench
