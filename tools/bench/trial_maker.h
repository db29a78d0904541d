// Makes a Trial for each workload, from the files or the generated data that the command line names.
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
  // A Measurement with the settings filled in, but no results.
  [[nodiscard]] Measurement blank_measurement(DeviceOptions device, const Workload& workload) const;

  // Frees all cached corpora and generates this workload's rows, which shorter corpora will then share.
  void keep_only(const Workload& workload);

 private:
  Corpus rows_for(const Workload& workload);
  [[nodiscard]] QueryGenerator queries_for(const Workload& workload, const Corpus& rows) const;

  const TrialArgs& args_;
  Parallel& parallel_;
  std::optional<Corpus> corpus_files_;
  std::optional<Corpus> query_file_;
  Distribution distribution_;
  GeneratedCorpora generated_;
};

}  // namespace hrxdb::bench
