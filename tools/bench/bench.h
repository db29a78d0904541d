// One run of hrxdb-bench.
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

}  // namespace hrxdb::bench
