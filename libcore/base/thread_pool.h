// The process's one pool of worker threads, and Parallel, through which all parallel loops use it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

namespace hrxdb {

// How many CPUs the process may use.
unsigned available_threads();
// Caps that number from now on, for the whole process, so that it also holds for readers and writers.
void limit_threads(unsigned most);

inline constexpr unsigned kMaxThreads = 4096;
// How many threads an option stands for: 0 means available_threads(), and no number more than kMaxThreads.
unsigned threads_for(unsigned option);

class ThreadPool;
ThreadPool& thread_pool();
// A module links its own copy of this code. It calls this first, so that it starts no second pool.
void share_thread_pool(ThreadPool& pool);

// Consecutive items, which make one task.
struct Slice {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
};

// Runs loops on the calling thread and on any of the pool's that are free, up to a number in all. It owns no
// thread, so it costs nothing to make. Loops may nest, and may run on several threads at once.
class Parallel {
 public:
  explicit Parallel(unsigned threads = 0) : size_{threads_for(threads)} {}

  [[nodiscard]] unsigned size() const { return size_; }

  // Runs work(task, thread) for each task in [0, tasks), starting them in order. `thread` is less than
  // size(), and no two running tasks have the same. The first exception cancels the tasks not yet started,
  // and is rethrown.
  void for_each(std::size_t tasks, const std::function<void(std::size_t task, unsigned thread)>& work) const;
  // Cuts [0, items) into slices of `per_task`, and runs work(slice, thread) for each.
  template <typename Work>
  void for_each_slice(std::size_t items, std::size_t per_task, const Work& work) const {
    for_each((items + per_task - 1) / per_task, [&](std::size_t task, unsigned thread) {
      work(Slice{task * per_task, std::min(items, (task + 1) * per_task)}, thread);
    });
  }
  // The same, but runs work(item, thread) for each item of a slice in turn.
  template <typename Work>
  void for_each(std::size_t items, std::size_t per_task, const Work& work) const {
    for_each_slice(items, per_task, [&](Slice slice, unsigned thread) {
      for (std::size_t item = slice.begin; item < slice.end; ++item) work(item, thread);
    });
  }

 private:
  unsigned size_;
};

}  // namespace hrxdb
