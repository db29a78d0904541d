// The thread that saves a job's checkpoint: at each interval, and at once when the job is cancelled.
#pragma once

#include <thread>

#include "hrxdb/job.h"
#include "jobs/resume/checkpoint.h"

namespace hrxdb::jobs {

class CheckpointSaver {
 public:
  // Before starting the thread, warns if an earlier checkpoint will be replaced, and reports its bad queries.
  CheckpointSaver(Checkpoint& checkpoint, const JobControl& control);

 private:
  std::jthread thread_;
};

}  // namespace hrxdb::jobs
