// The loop of the thread that saves checkpoints.
#include "jobs/resume/checkpoint_saver.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "base/errors.h"
#include "base/printing.h"

namespace hrxdb::jobs {
namespace {

// How often to poll for cancellation. A batch may take minutes, so this thread cannot leave that to the job.
constexpr double kPollSeconds = 0.02;

void keep_saving(const std::stop_token& stop, Checkpoint& checkpoint, const JobControl& control) {
  const std::chrono::duration<double> pause{std::min(checkpoint.interval_seconds(), kPollSeconds)};
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any alarm;
  for (Stopwatch since_save;;) {
    const bool has_ended = alarm.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
    if (control.is_cancelled && control.is_cancelled()) break;
    if (has_ended) return;
    if (since_save.seconds() < checkpoint.interval_seconds()) continue;
    checkpoint.save();
    since_save = {};
  }
  // Do not overwrite an earlier run's checkpoint on cancelling, so that a user who forgot `resume` can stop
  // the job without losing that work.
  const std::uint64_t done = checkpoint.would_replace_older() ? 0 : checkpoint.save();
  if (control.checkpoint->on_cancelled) control.checkpoint->on_cancelled(done);
}

}  // namespace

CheckpointSaver::CheckpointSaver(Checkpoint& checkpoint, const JobControl& control) {
  if (checkpoint.would_replace_older()) {
    warn(control.warn,
         checkpoint.path() + " will be replaced; to go on from it, stop this run and give `resume`");
  }
  if (const std::uint64_t count = checkpoint.bad_queries(); count > 0) {
    control.report(data_error(fmt::format("{}: {} bad {} came before this point", checkpoint.path(),
                                          with_commas(count), count == 1 ? "query" : "queries")));
  }
  if (control.checkpoint->on_start) control.checkpoint->on_start();
  thread_ = std::jthread{keep_saving, std::ref(checkpoint), std::cref(control)};
}

}  // namespace hrxdb::jobs
