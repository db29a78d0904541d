// The options of hrxdb-batch and hrxdb-graph for long jobs: --resume and --mpi.
#pragma once

#include "cli/search_args.h"
#include "cli/tool.h"

namespace hrxdb::cli {

class LongJob {
 public:
  LongJob(Tool& tool, SearchArgs& args);

  // With --mpi, joins the other ranks. Ranks other than 0 do all their work in this call, and return true.
  [[nodiscard]] bool serve();
  // A JobControl that saves checkpoints, including when SIGINT, SIGTERM or SIGHUP arrives.
  [[nodiscard]] JobControl control();

 private:
  Tool& tool_;
  SearchArgs& args_;
  bool resume_ = false;
  bool mpi_ = false;
};

}  // namespace hrxdb::cli
