// Threads that are started when first needed and kept for the next job.
#pragma once

#include <algorithm>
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

inline constexpr unsigned kMaxThreads = 4096;
// How many threads an option stands for: 0 means available_threads(), and no number more than kMaxThreads.
unsigned threads_for(unsigned option);

// Consecutive items, which make one task.
struct Slice {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
};

class ThreadPool {
 public:
  // Of threads_for(threads), of which the caller is one. If the system refuses some, the rest do their work.
  explicit ThreadPool(unsigned threads = 0);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] unsigned size() const { return size_; }

  // Runs work(task, thread) for each task in [0, tasks), starting them in order, with thread < size().
  // The first exception cancels the tasks not yet started and is rethrown. One call at a time.
  void for_each(std::size_t tasks, const std::function<void(std::size_t task, unsigned thread)>& work);
  // Cuts [0, items) into slices of `per_task`, and runs work(slice, thread) for each.
  template <typename Work>
  void for_each_slice(std::size_t items, std::size_t per_task, const Work& work) {
    for_each((items + per_task - 1) / per_task, [&](std::size_t task, unsigned thread) {
      work(Slice{task * per_task, std::min(items, (task + 1) * per_task)}, thread);
    });
  }
  // The same, but runs work(item, thread) for each item of a slice in turn.
  template <typename Work>
  void for_each(std::size_t items, std::size_t per_task, const Work& work) {
    for_each_slice(items, per_task, [&](Slice slice, unsigned thread) {
      for (std::size_t item = slice.begin; item < slice.end; ++item) work(item, thread);
    });
  }

 private:
  void start_helpers(std::size_t count);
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
