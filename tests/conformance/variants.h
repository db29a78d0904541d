// The devices and schedules that a test runs on.
//
// Two environment variables take a comma-separated list of DEVICE or DEVICE/PART-OF-SCHEDULE, such as
// "cpu/neon,cuda":
//
//   HRXDB_TEST_DEVICES   only these variants run
//   HRXDB_TEST_REQUIRE   it is a failure if one of these has no variant that can run
#pragma once

#include <string>
#include <vector>

#include "hrxdb/searcher.h"

namespace conformance {

// A test is small unless its doctest suite is "large" or "huge". Small ones take at most some tens of
// millions of multiply-adds, which suits an emulator or a sanitizer: --test-suite-exclude=large,huge.
enum class Size { kSmall, kLarge, kHuge };

struct Variant {
  std::string device;
  std::string schedule;
  Size largest = Size::kSmall;  // The largest tests that it takes part in.
  unsigned threads = 0;
  unsigned sketch_bits = 0;  // 4 or 8 to force that sketch, 16 for none, 0 to leave the choice.

  [[nodiscard]] std::string name() const {
    return device + "/" + schedule + (sketch_bits != 0 ? ",bits=" + std::to_string(sketch_bits) : "");
  }
  [[nodiscard]] hrxdb::DeviceOptions options() const {
    using enum hrxdb::Sketch;
    const hrxdb::Sketch sketch = sketch_bits == 4    ? k4Bits
                                 : sketch_bits == 8  ? k8Bits
                                 : sketch_bits == 16 ? kNone
                                                     : kAuto;
    return {.device = device, .threads = threads, .sketch = sketch, .schedule = schedule};
  }
  // The value of scan= in the schedule.
  [[nodiscard]] std::string scan() const {
    const std::size_t begin = schedule.find("scan=");
    return begin == std::string::npos ? "auto"
                                      : schedule.substr(begin + 5, schedule.find(',', begin) - begin - 5);
  }
};

// The variants for the test that is running. If there are none for any test, the program exits with
// status 77, which CTest reports as skipped.
std::vector<Variant> variants();

}  // namespace conformance
