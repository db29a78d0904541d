#include "jobs/pace.h"

#include <doctest/doctest.h>

namespace hrxdb::jobs {
namespace {

// The size that steps settle at, if each takes a fixed time and then some for each query.
std::uint64_t settled(Pace pace, double fixed_seconds, double query_seconds) {
  for (int step = 0; step < 20; ++step) {
    pace.record(pace.size(), fixed_seconds + query_seconds * static_cast<double>(pace.size()));
  }
  return pace.size();
}

TEST_CASE("steps fit the interval between checkpoints, unless that would slow the job") {
  CHECK(settled({4096, 4096, 30}, 0, 0.001) == 4096);
  CHECK(settled({4096, 4096, 30}, 1, 0.25) == 64);
  CHECK(settled({4096, 4096, 30}, 600, 0.01) == 4096);
  CHECK(settled({4096, 4096, 30}, 60, 0.25) == 1024);
  CHECK(settled({4096, 1 << 30, 30}, 0, 1e-5) == 4096 * 64);
}

}  // namespace
}  // namespace hrxdb::jobs
