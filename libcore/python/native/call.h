// Runs one call into the library without the GIL. Meanwhile the calling thread looks up ten times a second,
// to run Python's signal handlers and to show progress. If one of those raises, as Ctrl-C does, the work is
// cancelled and the call raises the same.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "hrxdb/job.h"
#include "python/native/keywords.h"

namespace hrxdb::python {

// The library warns from any thread, and Python hears of it at the end of the call.
class Warnings {
 public:
  void add(const std::string& message);
  void issue();

 private:
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

class Call {
 public:
  // Takes the keyword `progress`.
  explicit Call(Keywords& keywords, std::shared_ptr<Warnings> warnings = std::make_shared<Warnings>());

  // Valid as long as this. A bad query ends the job.
  [[nodiscard]] JobControl control();
  void begin(const JobStage& stage);
  void advance(std::uint64_t units) { done_ += units; }

  // For work in which this thread has a share throughout. It adds next to no time.
  void run_here(const std::function<void()>& work);
  // For work that may leave its thread waiting for others.
  void run_in_thread(const std::function<void()>& work);

 private:
  void run(const std::function<void()>& without_gil);
  void look_up();

  std::shared_ptr<Warnings> warnings_;
  PyThreadState* thread_state_ = nullptr;
  nb::handle progress_option_ = nb::none();
  nb::object display_;  // Made when it is first needed.
  std::exception_ptr interruption_;
  std::atomic<bool> is_interrupted_ = false;

  std::mutex stage_mutex_;
  JobStage stage_{"starting"};
  std::atomic<std::uint64_t> done_ = 0;
};

}  // namespace hrxdb::python
