#include "bench/trial_maker.h"

#include <fmt/core.h>

#include <utility>

#include "base/errors.h"
#include "bench/hostile.h"
#include "bench/rules.h"

namespace hrxdb::bench {
namespace {

// Start-up is not what is measured, so `auto` should choose as it would for an endless job.
constexpr std::uint64_t kEndlessQueries = 1'000'000'000;

Corpus require_vectors(Corpus file) {
  if (file.rows() == 0) throw data_error(file.name() + ": holds no vectors, so there is nothing to time");
  return file;
}

Corpus open_vectors(cli::Tool& tool, const std::string& path) {
  return require_vectors(Corpus::open({path}, {.warn = tool.warning_handler()}));
}

Distribution distribution_of(cli::Tool& tool, const TrialArgs& args, Parallel& parallel) {
  if (args.clusters != 0 && !args.corpus.paths.empty()) {
    throw usage_error("--clusters shapes generated rows, so it does not go with a CORPUS");
  }
  if (args.like_path.empty()) return {.seed = args.seed, .clusters = args.clusters};
  if (!args.corpus.paths.empty() || tool.given("--dims")) {
    throw usage_error("--like shapes generated rows, so it goes with neither a CORPUS nor --dims");
  }
  return {args.seed, std::make_shared<Moments>(open_vectors(tool, args.like_path), parallel), args.clusters};
}

}  // namespace

TrialMaker::TrialMaker(cli::Tool& tool, const TrialArgs& args, Parallel& parallel)
    : args_{args},
      parallel_{parallel},
      distribution_{distribution_of(tool, args, parallel)},
      generated_{distribution_} {
  if (!args.corpus.paths.empty()) corpus_files_ = require_vectors(args.corpus.open());
  if (!args.queries_path.empty()) query_file_ = open_vectors(tool, args.queries_path);
}

Trial TrialMaker::make(Workload workload) {
  if (query_file_) workload.rows_as_queries = false;
  const Corpus rows = rows_for(workload);
  Trial trial{workload, rows, queries_for(workload, rows)};
  if (args_.hostility.any()) {
    const std::vector<float> target = trial.queries.first(1, parallel_);
    trial = {trial.workload,
             arrange_against(target, workload.metric, rows, args_.hostility, args_.seed, parallel_),
             trial.queries.with_first_in_each(trial.workload.batch)};
  }
  add_rules(trial, args_.seed, parallel_);
  return trial;
}

Measurement TrialMaker::blank_measurement(DeviceOptions device, const Workload& workload) const {
  device.expected_metric = workload.metric;
  device.expected_queries = kEndlessQueries;
  return {.corpus_name = corpus_files_ ? corpus_files_->name() : "generated",
          .like_name = args_.like_path,
          .clusters = args_.clusters,
          .hostility = args_.hostility,
          .seed = args_.seed,
          .device = std::move(device)};
}

void TrialMaker::keep_only(const Workload& workload) {
  generated_ = GeneratedCorpora{distribution_};
  rows_for(workload);
}

Corpus TrialMaker::rows_for(const Workload& workload) {
  if (corpus_files_) return *corpus_files_;
  if (workload.metric == Metric::kHamming) {
    if (distribution_.like || distribution_.clusters != 0) {
      throw usage_error("--like and --clusters shape floats, so they do not go with the hamming metric");
    }
    return generated_.get_bytes(workload.rows, workload.dims, parallel_);
  }
  return generated_.get(workload.rows, distribution_.like ? distribution_.like->dims() : workload.dims,
                        parallel_);
}

QuerySource TrialMaker::queries_for(const Workload& workload, const Corpus& rows) const {
  if (query_file_) {
    if (query_file_->dims() != rows.dims()) {
      throw data_error(fmt::format("{}: queries have {} values, but the rows have {}", query_file_->name(),
                                   query_file_->dims(), rows.dims()),
                       "embed queries with the model that made the corpus");
    }
    return QuerySource::rows_in_order(*query_file_, query_file_->name());
  }
  if (workload.rows_as_queries) return QuerySource::rows_in_order(rows, "rows");
  if (corpus_files_) return QuerySource::random_rows(rows, args_.seed);
  if (workload.metric == Metric::kHamming) return QuerySource::random_bytes(args_.seed, rows.dims());
  return QuerySource::gaussian(distribution_, rows.dims());
}

}  // namespace hrxdb::bench
