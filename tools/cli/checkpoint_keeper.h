// Makes the checkpoint of a command line, and sees that it is saved.
#pragma once

#include <optional>
#include <thread>

#include "cli/search_args.h"
#include "cli/signals.h"
#include "cli/tool.h"
#include "jobs/resume/checkpoint.h"

namespace hrxdb::cli {

// While it lives, it saves the job's checkpoint now and then, and before SIGINT, SIGTERM or SIGHUP ends
// the process. There is at most one at a time.
class CheckpointKeeper {
 public:
  // Make it before the job opens its inputs. It gives the checkpoint to the options of the output.
  CheckpointKeeper(Tool& tool, SearchArgs& args, bool resume);
  CheckpointKeeper(const CheckpointKeeper&) = delete;
  CheckpointKeeper& operator=(const CheckpointKeeper&) = delete;
  ~CheckpointKeeper();

  [[nodiscard]] Checkpoint& checkpoint() { return *checkpoint_; }

 private:
  void keep();

  Tool& tool_;
  const char* unit_;
  std::optional<Checkpoint> checkpoint_;
  std::optional<StopSignals> stop_signals_;
  std::thread thread_;
};

}  // namespace hrxdb::cli
