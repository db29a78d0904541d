// What all jobs share: a Sink that takes the records they produce, and a JobControl through which the caller
// follows, cancels and resumes them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "hrxdb/error.h"

namespace hrxdb {

class FileOutput;

// The part of a Sink that does not depend on its records.
class SinkBase {
 public:
  virtual ~SinkBase() = default;
  // Called once after the last record, unless the job fails. A file appears only now.
  virtual void finish() {}
  // For the library's own layers. It is null except in the sinks that open_output() makes.
  virtual FileOutput* file() { return nullptr; }
};

// Takes a job's records in order, some at a time. Calls may come from any thread, but never two at once. The
// records, and all that they point to, are valid only during the call. An exception ends the job.
template <typename Record>
class Sink : public SinkBase {
 public:
  virtual void write(std::span<const Record> records) = 0;
};

// A Sink that calls a function for each record.
template <typename Record>
class CallbackSink final : public Sink<Record> {
 public:
  explicit CallbackSink(std::function<void(const Record&)> callback) : callback_{std::move(callback)} {}

  void write(std::span<const Record> records) override {
    for (const Record& record : records) callback_(record);
  }

 private:
  std::function<void(const Record&)> callback_;
};

// One step of a job, for a progress display.
struct JobStage {
  std::string activity;     // Such as "searching".
  std::string unit;         // Such as "queries". Empty if the stage counts nothing.
  std::uint64_t total = 0;  // 0 if it is not known.
  // How much longer than the average the last unit takes, as a share of that average. It is 1 if the time
  // for each unit rises from nothing, and -1 if it falls to nothing.
  double trend = 0;
};

// A checkpoint lets a job that was stopped in any way resume where it was. Every job of jobs.h that writes to
// a Sink keeps one. The others produce one file or one figure, and always start from the beginning.
struct CheckpointOptions {
  // The checkpoint's files are named after this path. It may be left empty if the output is a file.
  std::string path;
  // Whether to continue from the checkpoint, if there is one. A sink of your own then gets the records from
  // the last save on, so it may see some for the second time.
  bool resume = false;
  double interval_seconds = 30;
  // Called when saving begins, which it does only if all inputs and outputs are regular files.
  std::function<void()> on_start;
  // Called on the saving thread as soon as the job has been cancelled and saved, with the number of queries,
  // rows or rounds that are safe. The job itself stops only after its current batch.
  std::function<void(std::uint64_t done)> on_cancelled;
};

// Every member may be left empty. The functions may be called from any thread.
struct JobControl {
  std::function<void(const JobStage& stage)> on_stage;
  // Told how many more units of the current stage are done.
  std::function<void(std::uint64_t units)> on_progress;
  // Polled between batches. Once it returns true, the job throws an Error of the kind kCancelled.
  std::function<bool()> is_cancelled;
  // Told of each error that does not stop the job, such as one bad query, in input order.
  std::function<void(const Error& error)> on_error;
  WarningHandler warn;
  std::optional<CheckpointOptions> checkpoint;
  // Given what holds the job's memory on its device. A later job on the same corpus finds the rows still
  // loaded for as long as that is kept, and a process that is about to exit saves the time to free it.
  std::function<void(std::shared_ptr<void> resources)> keep;

  // Jobs call these.

  void begin(const JobStage& stage) const {
    if (on_stage) on_stage(stage);
    advance(0);
  }
  void advance(std::uint64_t units) const {
    if (on_progress && units > 0) on_progress(units);
    if (is_cancelled && is_cancelled()) throw Error{ErrorKind::kCancelled, "the job was cancelled"};
  }
  void report(const Error& error) const {
    if (on_error) on_error(error);
  }
  template <typename Resource>
  [[nodiscard]] std::shared_ptr<Resource> share(Resource resource) const {
    auto shared = std::make_shared<Resource>(std::move(resource));
    if (keep) keep(shared);
    return shared;
  }
};

}  // namespace hrxdb
