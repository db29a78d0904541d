// The emulated GPU that these tests misconfigure, and the jobs that they run on it.
#pragma once

#include <doctest/doctest.h>

#include <memory>
#include <string>
#include <vector>

#include "base/module.h"
#include "bench/self_test/jobs.h"
#include "emulator/state.h"

namespace gpu_limits {

using hrxdb::self_test::TestData;
using hrxdb::self_test::TestJob;

inline constexpr const char* kDevice = "emulator32";

// Gives a test the emulator's state, and puts it back afterwards.
class Emulated {
 public:
  Emulated() {
    void* entry = hrxdb::load_module(kDevice, emulator::kStateEntryName).address;
    REQUIRE(entry != nullptr);
    state_ = reinterpret_cast<emulator::StateEntry*>(entry)();
  }
  Emulated(const Emulated&) = delete;
  Emulated& operator=(const Emulated&) = delete;
  ~Emulated() {
    std::destroy_at(state_);
    std::construct_at(state_);
  }

  emulator::State* operator->() const { return state_; }

 private:
  emulator::State* state_;
};

// With one thread for the upload, a job makes the same calls each time.
inline hrxdb::DeviceOptions emulated(const std::string& schedule = {},
                                     hrxdb::Sketch sketch = hrxdb::Sketch::kAuto) {
  return {.device = kDevice, .threads = 1, .sketch = sketch, .schedule = schedule};
}

struct Case {
  const TestJob* job;
  hrxdb::DeviceOptions options = emulated();
};

inline std::vector<Case> every_job() {
  using namespace hrxdb::self_test;
  using enum hrxdb::Sketch;
  std::vector<Case> cases{{&kSearchJob, emulated("", kNone)},
                          {&kSearchJob, emulated("scan=plain", k8Bits)},
                          {&kSearchJob, emulated("in_place=1", k4Bits)},
                          {&kHammingJob},
                          {&kKMeansJob}};
  for (const std::span jobs : {search_jobs(), array_jobs()}) {
    for (const TestJob& job : jobs) cases.push_back({&job});
  }
  return cases;
}

}  // namespace gpu_limits
