// A job's checkpoint as its JobControl asks for it, together with the thread that saves it.
#pragma once

#include <functional>
#include <optional>

#include "hrxdb/job.h"
#include "jobs/resume/checkpoint.h"
#include "jobs/resume/checkpoint_saver.h"
#include "records/output/file_output.h"

namespace hrxdb {

class JobCheckpoint : public Checkpoint {
 public:
  // `identify` is called only if checkpoints are wanted.
  JobCheckpoint(const JobControl& control, SinkBase& out, const std::function<JobIdentity()>& identify)
      : Checkpoint{control.checkpoint ? with_output(identify(), output_of(out)) : JobIdentity{},
                   control.checkpoint, output_of(out)} {
    if (is_kept()) saver_.emplace(*this, control);
  }

  // For a sink's files, so that they outlast the process.
  OutputOpener opener() { return {std::bind_front(&Checkpoint::open, this), start().done, is_kept()}; }

 private:
  static const OutputOptions* output_of(SinkBase& out) {
    return out.file() != nullptr ? &out.file()->options : nullptr;
  }

  std::optional<jobs::CheckpointSaver> saver_;
};

}  // namespace hrxdb
