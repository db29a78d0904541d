// The thread pool. Running loops are kept in a list, and each idle thread joins one that needs help.
#include "base/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/allowance.h"
#include "base/cancellation.h"

namespace hrxdb {

// The pool is never destroyed, so its threads simply end with the process.
class ThreadPool {
 public:
  struct ParallelLoop {
    const std::function<void(std::size_t, unsigned)>& work;
    std::size_t tasks;
    unsigned most_threads;
    CancelPoll cancel_poll = current_cancel_poll();
    std::atomic<std::size_t> next_task = 0;
    unsigned joined = 1;  // The threads that have taken part, of which the caller is the first.
    std::atomic<unsigned> running = 0;
    std::exception_ptr failure;
    std::condition_variable done;

    [[nodiscard]] bool wants_help() const { return next_task < tasks && joined < most_threads; }
  };

  std::atomic<unsigned> limit = kMaxThreads;

  void run(ParallelLoop& loop) {
    std::unique_lock lock{mutex_};
    loops_.push_back(&loop);
    start_threads(loop.most_threads - 1);
    ++loop.running;
    ++loops_started_;
    lock.unlock();
    if (sleepers_ != 0) futex(FUTEX_WAKE_PRIVATE, INT_MAX);
    work_on(loop, 0, lock);
    std::erase(loops_, &loop);
    if (loop.running != 0) {
      lock.unlock();
      spin_until([&] { return loop.running == 0; });
      relock(lock);
    }
    loop.done.wait(lock, [&] { return loop.running == 0; });
    if (loop.failure) std::rethrow_exception(loop.failure);
  }

 private:
  // Starts at least `least` threads, for the newest loop. Concurrent loops get more only while CPUs are idle.
  void start_threads(unsigned least) {
    unsigned wanted = 0;
    for (const ParallelLoop* loop : loops_) wanted += loop->most_threads - 1;
    if (wanted <= threads_) return;
    try {
      for (wanted = std::max(least, std::min(wanted, available_threads() - 1)); threads_ < wanted;
           ++threads_) {
        std::thread{&ThreadPool::serve, this}.detach();
      }
    } catch (const std::system_error&) {
      return;  // A container or a login node may allow fewer threads than it shows CPUs.
    }
  }

  // No new loop is missed: the futex sleeps only while loops_started_ is still `seen`, and run() raises that
  // before it looks for sleepers.
  [[noreturn]] void serve() {
    std::unique_lock lock{mutex_};
    for (bool has_worked = false;;) {
      const std::uint32_t seen = loops_started_;
      // The newest loop comes first, as an older one may be waiting for it.
      const auto open = std::find_if(loops_.rbegin(), loops_.rend(), std::mem_fn(&ParallelLoop::wants_help));
      if (open != loops_.rend()) {
        ParallelLoop& loop = **open;
        const unsigned thread = loop.joined++;
        ++loop.running;
        lock.unlock();
        work_on(loop, thread, lock);
        has_worked = true;
        continue;
      }
      lock.unlock();
      if (!std::exchange(has_worked, false) || !spin_until([&] { return loops_started_ != seen; })) {
        ++sleepers_;
        futex(FUTEX_WAIT_PRIVATE, seen);
        --sleepers_;
      }
      relock(lock);
    }
  }

  // std::atomic's own waiting will not do: libstdc++ counts the waiters in a table, of which each module has
  // a copy.
  void futex(int operation, std::uint32_t value) {
    ::syscall(SYS_futex, &loops_started_, operation, value, nullptr);
  }

  // Waking a thread can take as long as a short loop does, and loops often come in runs. So a thread looks
  // out for a moment before it sleeps.
  template <typename Condition>
  static bool spin_until(const Condition& is_met) {
    constexpr std::chrono::microseconds kMoment{100};
    const auto end = std::chrono::steady_clock::now() + kMoment;
    while (!is_met()) {
      if (std::chrono::steady_clock::now() >= end) return false;
      std::this_thread::yield();
    }
    return true;
  }

  // All the threads want the lock at once. If they slept on it, each would have to wake the next.
  static void relock(std::unique_lock<std::mutex>& lock) {
    if (!spin_until([&] { return lock.try_lock(); })) lock.lock();
  }

  // Runs tasks until none is left. It is called without the lock, and returns with it.
  static void work_on(ParallelLoop& loop, unsigned thread, std::unique_lock<std::mutex>& lock) {
    std::exception_ptr failure;
    try {
      const BorrowedCancelPoll borrowed{loop.cancel_poll};
      for (std::size_t task = loop.next_task++; task < loop.tasks; task = loop.next_task++) {
        throw_if_cancelled();
        loop.work(task, thread);
      }
    } catch (...) {
      loop.next_task = loop.tasks;
      failure = std::current_exception();
    }
    relock(lock);
    if (!loop.failure) loop.failure = std::move(failure);
    if (--loop.running == 0) loop.done.notify_one();
  }

  std::mutex mutex_;
  std::vector<ParallelLoop*> loops_;
  std::atomic<std::uint32_t> loops_started_ = 0;
  std::atomic<unsigned> sleepers_ = 0;
  unsigned threads_ = 0;
};

namespace {

// In a module, the pool of the library that loaded it.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
std::atomic<ThreadPool*> shared_pool = nullptr;

ThreadPool& own_pool() {
  static ThreadPool* const pool = [] {  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
    // A forked child has none of the threads, and one of them may have held the mutex. So it gets a new pool.
    ::pthread_atfork(nullptr, nullptr, [] { std::construct_at(&own_pool()); });
    return new ThreadPool;
  }();
  return *pool;
}

unsigned allowed_cpus() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) == 0) return static_cast<unsigned>(CPU_COUNT(&cpus));
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

ThreadPool& thread_pool() { return shared_pool != nullptr ? *shared_pool : own_pool(); }

void share_thread_pool(ThreadPool& pool) { shared_pool = &pool; }

unsigned available_threads() {
  static const unsigned quota = cpu_quota();
  return std::min({allowed_cpus(), quota, thread_pool().limit.load()});
}

void limit_threads(unsigned most) { thread_pool().limit = std::max(most, 1U); }

unsigned threads_for(unsigned option) {
  return option != 0 ? std::min(option, kMaxThreads) : available_threads();
}

void Parallel::for_each(std::size_t tasks, const std::function<void(std::size_t, unsigned)>& work) const {
  if (tasks <= 1 || size_ == 1) {
    for (std::size_t task = 0; task < tasks; ++task) {
      throw_if_cancelled();
      work(task, 0);
    }
    return;
  }
  ThreadPool::ParallelLoop loop{work, tasks, static_cast<unsigned>(std::min<std::size_t>(tasks, size_))};
  thread_pool().run(loop);
}

}  // namespace hrxdb
