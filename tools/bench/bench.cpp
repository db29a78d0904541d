// Runs one workload under each schedule: prepares its data, times it, checks its answers and reports.
#include "bench/bench.h"

#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "cli/progress.h"
#include "jobs/profile.h"

namespace hrxdb::bench {
namespace {

void refuse_search_options(const cli::Tool& tool, const Workload& job) {
  for (const char* option : {"--one-by-one", "--save-data"}) {
    if (tool.given(option)) throw usage_error(fmt::format("{} does not go with {}", option, job.name));
  }
}

}  // namespace

Bench::Bench(cli::Tool& tool, Args& args) : tool_{tool}, args_{args}, trials_{tool, args, parallel_} {
  if (!args.data_folder.empty()) data_folder_.emplace(args.data_folder, args.files());
}

void Bench::run(const Workload& workload) {
  if (workload.has_rules() && (workload.scores_given || workload.is_primitive || workload.is_job())) {
    throw usage_error(fmt::format("{} is not a search, so it takes no rules", workload.name));
  }
  if (workload.scores_given) return run_top_k(tool_, args_, workload, parallel_);
  if (workload.is_primitive) return run_primitive(tool_, args_, workload);
  if (workload.metric == Metric::kMaxSim) return run_maxsim(tool_, args_, workload, parallel_);
  if (workload.is_job()) refuse_search_options(tool_, workload);
  if (data_folder_ && workload.has_rules()) {
    throw usage_error("--save-data keeps no rules, so another program could not repeat this workload");
  }
  std::optional<cli::Progress> progress{std::in_place, tool_, fmt::format("preparing {}", workload.name)};
  const Trial trial = trials_.make(workload);
  Measurement measurement = trials_.blank_measurement(args_.device, workload);
  const RowOrigin origin = args_.arrangement.any()      ? RowOrigin::kArranged
                           : args_.corpus.paths.empty() ? RowOrigin::kGenerated
                                                        : RowOrigin::kFiles;

  std::optional<AnswerKey> key;  // Made after the first searcher, so that a bad device is reported at once.
  for (const std::string& schedule :
       args_.schedules.empty() ? std::vector<std::string>{""} : args_.schedules) {
    measurement.device.schedule = schedule;
    if (workload.matches) {
      measurement.timings = time_matches(trial, measurement.device, args_.checked_queries, parallel_);
      progress.reset();
      publish(tool_, trial, measurement);
      continue;
    }
    Searcher& searcher = new_searcher(trial, measurement);
    if (workload.votes) {
      measurement.timings = time_votes(trial, searcher, args_.checked_queries, parallel_);
      progress.reset();
      publish(tool_, trial, measurement);
      continue;
    }
    if (!key) key.emplace(trial, args_.checked_queries, parallel_);

    progress.emplace(tool_, fmt::format("timing {}", workload.name));
    measurement.timings = time_trial(trial, searcher, *key, args_.one_by_one, parallel_);
    if (trial.corpus.dtype() == DType::kF32 && !measurement.rounding) {
      measurement.rounding = measure_rounding(trial, searcher, measurement.device, parallel_);
    }
    if (data_folder_ && !measurement.saved) {
      measurement.saved = data_folder_->save(trial, origin, searcher, parallel_);
    }
    progress.reset();

    publish(tool_, trial, measurement);
  }
  if (origin == RowOrigin::kArranged) latest_searchers_.clear();  // No other workload has these rows.
}

// Each measurement gets a new searcher, so that its workspace size is its own. The previous searcher is kept
// until then, so that the rows stay on the device.
Searcher& Bench::new_searcher(const Trial& trial, Measurement& measurement) {
  Searcher searcher{trial.corpus, measurement.device};
  if (args_.schedules.empty()) {
    jobs::apply_profile(searcher, measurement.device, trial.workload.batch, trial.workload.k);
    measurement.device.schedule = searcher.stats().schedule;
    measurement.profile = searcher.stats().profile;
  }
  return latest_searchers_.insert_or_assign(&trial.corpus.impl(), std::move(searcher)).first->second;
}

}  // namespace hrxdb::bench
