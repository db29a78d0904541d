// What hrxdb-batch and hrxdb-graph have for jobs that take a night: --resume and --mpi.
#pragma once

#include "cli/checkpoint_keeper.h"
#include "cli/search_args.h"
#include "cli/tool.h"

namespace hrxdb::cli {

class LongJob {
 public:
  LongJob(Tool& tool, SearchArgs& args);

  // With --mpi, joins the other ranks. Each but rank 0 then does all its work here, and returns true.
  [[nodiscard]] bool serve();
  // Call it before the corpus is opened, and keep the result until the output is finished.
  [[nodiscard]] CheckpointKeeper start();

 private:
  Tool& tool_;
  SearchArgs& args_;
  bool resume_ = false;
  bool mpi_ = false;
};

}  // namespace hrxdb::cli
