// The process's one pool of worker threads, and Parallel, through which all parallel loops use it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

namespace hrxdb {

// How many CPUs the process may use.
unsigned available_threads();
// Caps available_threads() for the whole process. Readers and writers have no option of their own for this.
void limit_threads(unsigned most);

inline constexpr unsigned kMaxThreads = 4096;
// Resolves a `threads` option: 0 means available_threads(), and other values are capped at kMaxThreads.
unsigned threads_for(unsigned option);

class ThreadPool;
ThreadPool& thread_pool();
// A module has its own copy of this code, so it must call this first or it would start a second pool.
void share_thread_pool(ThreadPool& pool);

// The range of items [begin, end) that one task handles.
struct Slice {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
};

// Runs loops on at most size() threads: the caller, and idle threads of the pool. It owns no threads, so it
// is cheap to construct. Loops may be nested, and several threads may run loops at the same time.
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
