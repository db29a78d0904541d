// The rows and queries that a command line names, shared by all its workloads.
#pragma once

#include <optional>

#include "base/thread_pool.h"
#include "bench/args.h"
#include "bench/generator.h"
#include "bench/report.h"
#include "bench/trial.h"
#include "cli/tool.h"
#include "hrxdb/corpus.h"

namespace hrxdb::bench {

class TrialMaker {
 public:
  // Opens the files that the arguments name.
  TrialMaker(cli::Tool& tool, const TrialArgs& args, Parallel& parallel);

  Trial make(Workload workload);
  // One for that device, of which only the setting is filled in.
  [[nodiscard]] Measurement blank_measurement(DeviceOptions device, const Workload& workload) const;

  // Generates the workload's rows now, so that shorter corpora will share them, and lets go of all others.
  void keep_only(const Workload& workload);

 private:
  Corpus rows_for(const Workload& workload);
  [[nodiscard]] QuerySource queries_for(const Workload& workload, const Corpus& rows) const;

  const TrialArgs& args_;
  Parallel& parallel_;
  std::optional<Corpus> corpus_files_;
  std::optional<Corpus> query_file_;
  Distribution distribution_;
  GeneratedCorpora generated_;
};

}  // namespace hrxdb::bench
