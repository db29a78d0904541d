#include "jobs/resume/step_sizer.h"

#include <doctest/doctest.h>

namespace hrxdb::jobs {
namespace {

// The size that steps settle at, if each takes a fixed time and then some for each query.
std::uint64_t settled(StepSizer sizer, double fixed_seconds, double query_seconds) {
  for (int step = 0; step < 20; ++step) {
    sizer.record(sizer.size(), fixed_seconds + query_seconds * static_cast<double>(sizer.size()));
  }
  return sizer.size();
}

TEST_CASE("steps fit the interval between checkpoints, unless that would slow the job") {
  CHECK(settled({4096, 4096, 30}, 0, 0.001) == 4096);
  CHECK(settled({4096, 4096, 30}, 1, 0.25) == 64);
  CHECK(settled({4096, 4096, 30}, 600, 0.01) == 4096);
  CHECK(settled({4096, 4096, 30}, 60, 0.25) == 1024);
  CHECK(settled({4096, 1 << 30, 30}, 0, 1e-5) == 4096 * 183);
}

TEST_CASE("steps stay short where each row costs more than the last") {
  StepSizer sizer{1024, 10'000'000, 30};
  for (double done = 0; done < 1e7;) {
    const auto size = static_cast<double>(sizer.size());
    const double seconds = size * (done + size / 2) * 1e-9;
    REQUIRE(seconds < 60);
    sizer.record(sizer.size(), seconds);
    done += size;
  }
}

}  // namespace
}  // namespace hrxdb::jobs
