// Tests that a parallel loop runs every task exactly once, even if no thread can be started.
#include "base/thread_pool.h"

#include <doctest/doctest.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <vector>

TEST_CASE("slices cover each item once") {
  hrxdb::Parallel parallel{3};
  for (const std::size_t items : {0, 1, 6, 7, 8, 100}) {
    std::vector<int> visits(items);
    parallel.for_each(items, 7, [&](std::size_t item, unsigned) { ++visits.at(item); });
    CHECK(visits == std::vector(items, 1));
  }
}

// The pool keeps its threads, so this runs in a child process, whose pool starts empty.
TEST_CASE("the work is done even if the system refuses to start a thread") {
  const pid_t child = ::fork();
  if (child == 0) {
    pthread_attr_t impossible;
    ::pthread_attr_init(&impossible);
    ::pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
    ::pthread_setattr_default_np(&impossible);
    std::atomic<int> on_caller = 0;
    hrxdb::Parallel{4}.for_each(9, [&](std::size_t, unsigned thread) {
      on_caller += thread == 0 ? 1 : 0;
      ::usleep(1000);  // Time for any other thread to take a task.
    });
    ::_exit(on_caller);
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK(WEXITSTATUS(status) == 9);
}
