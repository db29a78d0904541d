// Runs the workloads of hrxdb-bench, and prints their reports.
#pragma once

#include <map>
#include <optional>

#include "base/thread_pool.h"
#include "bench/args.h"
#include "bench/saved_data.h"
#include "bench/trial_maker.h"
#include "cli/tool.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

class Bench {
 public:
  // Opens the files that the arguments name.
  Bench(cli::Tool& tool, Args& args);

  // Prints a report for each schedule. Wrong answers make the tool fail, but do not stop it.
  void run(const Workload& workload);

 private:
  Searcher& new_searcher(const Trial& trial, Measurement& measurement);

  cli::Tool& tool_;
  const Args& args_;
  Parallel parallel_;
  TrialMaker trials_;
  std::optional<DataFolder> data_folder_;
  std::map<const Corpus::Impl*, Searcher> latest_searchers_;
};

// The workloads that are not searches. Each is defined in a file of its own.

// Times a column primitive or the hash join, checks every value of its result, and prints a report.
void run_primitive(cli::Tool& tool, const Args& args, const Workload& workload);
// Times top-k of a matrix of scores, and prints a report for each schedule.
void run_top_k(cli::Tool& tool, const Args& args, const Workload& workload, Parallel& parallel);
// Times MaxSim searches of generated documents, and prints a report for each schedule.
void run_maxsim(cli::Tool& tool, const Args& args, const Workload& workload, Parallel& parallel);
// Times voting. Each query votes for the rows that reach its k-th best score, queries are assigned to the 64
// families round-robin, and a row needs two votes. The first sample is checked on 1,024 x `checks` evenly
// spaced rows.
Timings time_votes(const Trial& trial, Searcher& searcher, std::uint64_t checks, Parallel& parallel);
// Times find_matches() of the rows against one batch of queries, from loading the rows to the last match.
// Checks the matches of `checks` evenly spaced rows.
Timings time_matches(const Trial& trial, const DeviceOptions& device, std::uint64_t checks,
                     Parallel& parallel);

}  // namespace hrxdb::bench
