// Threads that are started when first needed and kept for the next job.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace hrxdb {

// How many CPUs the process may use.
unsigned available_threads();
// Caps that number from now on, for the whole process. It is for a tool's --threads, which then reaches the
// readers and writers too.
void limit_threads(unsigned most);

class ThreadPool {
 public:
  // 0 means available_threads(). The calling thread counts as one.
  explicit ThreadPool(unsigned threads = 0);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] unsigned size() const { return size_; }

  // Runs work(task, thread) for each task in [0, tasks), starting them in order, with thread < size().
  // The first exception cancels the tasks not yet started and is rethrown. One call at a time.
  void for_each(std::size_t tasks, const std::function<void(std::size_t task, unsigned thread)>& work);

 private:
  void serve(unsigned thread);
  void run_tasks(std::unique_lock<std::mutex>& lock, unsigned thread);

  unsigned size_;
  std::vector<std::thread> helpers_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable done_;
  const std::function<void(std::size_t, unsigned)>* work_ = nullptr;
  std::size_t next_task_ = 0;
  std::size_t tasks_ = 0;
  unsigned running_ = 0;
  std::exception_ptr failure_;
  bool stopping_ = false;
};

}  // namespace hrxdb
