// One stage of a pipeline: a thread that does one task at a time.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "base/stopwatch.h"

namespace hrxdb::jobs {

class BackgroundTask {
 public:
  BackgroundTask();
  BackgroundTask(const BackgroundTask&) = delete;
  BackgroundTask& operator=(const BackgroundTask&) = delete;
  // Lets the last task finish.
  ~BackgroundTask();

  // Waits for the previous task, and rethrows what any task threw.
  void wait();
  // Calls wait(), and then starts `task`.
  void start(std::function<void()> task);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> task_;  // Empty while idle.
  std::exception_ptr failure_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace hrxdb::jobs
