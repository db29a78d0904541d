// Hands each task to the thread, and any exception back, with a mutex and a condition variable.
#include "jobs/background_task.h"

#include <utility>

#include "base/cancellation.h"

namespace hrxdb::jobs {

BackgroundTask::BackgroundTask()
    : thread_{[this, poll = current_cancel_poll()] {
        const BorrowedCancelPoll borrowed{poll};
        serve();
      }} {}

BackgroundTask::~BackgroundTask() {
  {
    const std::scoped_lock lock{mutex_};
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void BackgroundTask::wait() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return !task_; });
  if (failure_) std::rethrow_exception(failure_);
}

void BackgroundTask::start(std::function<void()> task) {
  wait();
  const std::scoped_lock lock{mutex_};
  task_ = std::move(task);
  changed_.notify_all();
}

void BackgroundTask::serve() {
  std::unique_lock lock{mutex_};
  while (true) {
    changed_.wait(lock, [this] { return task_ || stopping_; });
    if (!task_) return;
    lock.unlock();
    try {
      task_();
    } catch (...) {
      failure_ = std::current_exception();  // Needs no lock: wait() reads it only after task_ is cleared.
    }
    lock.lock();
    task_ = nullptr;
    changed_.notify_all();
  }
}

}  // namespace hrxdb::jobs
