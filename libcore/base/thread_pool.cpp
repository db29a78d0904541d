#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <system_error>
#include <utility>

#include "base/allowance.h"

namespace hrxdb {
namespace {

std::atomic<unsigned>& thread_limit() {
  static std::atomic<unsigned> limit = std::numeric_limits<unsigned>::max();
  return limit;
}

unsigned allowed_cpus() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) == 0) return static_cast<unsigned>(CPU_COUNT(&cpus));
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

unsigned available_threads() {
  static const unsigned quota = cpu_quota();
  return std::min({allowed_cpus(), quota, thread_limit().load()});
}

void limit_threads(unsigned most) { thread_limit() = std::max(most, 1U); }

unsigned threads_for(unsigned option) {
  return option != 0 ? std::min(option, kMaxThreads) : available_threads();
}

ThreadPool::ThreadPool(unsigned threads) : size_{threads_for(threads)} {}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::for_each(std::size_t tasks, const std::function<void(std::size_t, unsigned)>& work) {
  std::unique_lock lock{mutex_};
  start_helpers(std::clamp<std::size_t>(tasks, 1, size_) - 1);
  work_ = &work;
  next_task_ = 0;
  tasks_ = tasks;
  if (tasks > 1) wake_.notify_all();
  run_tasks(lock, 0);
  done_.wait(lock, [&] { return running_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::start_helpers(std::size_t count) {
  try {
    while (helpers_.size() < count) {
      helpers_.emplace_back(&ThreadPool::serve, this, static_cast<unsigned>(helpers_.size() + 1));
    }
  } catch (const std::system_error&) {
    return;  // A container or a login node may allow fewer threads than it shows CPUs.
  }
}

void ThreadPool::serve(unsigned thread) {
  std::unique_lock lock{mutex_};
  while (true) {
    wake_.wait(lock, [&] { return stopping_ || next_task_ < tasks_; });
    if (stopping_) return;
    run_tasks(lock, thread);
    if (running_ == 0) done_.notify_one();
  }
}

void ThreadPool::run_tasks(std::unique_lock<std::mutex>& lock, unsigned thread) {
  ++running_;
  while (next_task_ < tasks_) {
    const std::size_t task = next_task_++;
    lock.unlock();
    try {
      (*work_)(task, thread);
      lock.lock();
    } catch (...) {
      lock.lock();
      if (!failure_) failure_ = std::current_exception();
      next_task_ = tasks_;
    }
  }
  --running_;
}

}  // namespace hrxdb
