// Tests that a parallel loop runs every task exactly once, even if no thread can be started.
#include "base/thread_pool.h"

#include <doctest/doctest.h>
#include <pthread.h>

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

TEST_CASE("the work is done even if the system refuses to start a thread") {
  pthread_attr_t usual;
  pthread_attr_t impossible;
  REQUIRE(::pthread_getattr_default_np(&usual) == 0);
  ::pthread_attr_init(&impossible);
  ::pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
  REQUIRE(::pthread_setattr_default_np(&impossible) == 0);
  std::atomic<int> on_caller = 0;
  const auto work = [&](std::size_t, unsigned thread) { on_caller += thread == 0 ? 1 : 0; };
  CHECK_NOTHROW(hrxdb::Parallel{4}.for_each(9, work));
  ::pthread_setattr_default_np(&usual);
  CHECK(on_caller == 9);
}
