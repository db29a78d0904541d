// The self-test's measure of a device's speed: searches, beside the time that it takes only to read the rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "hrxdb/searcher.h"

namespace hrxdb::self_test {

struct SearchSpeed {
  std::size_t queries = 0;
  std::string kernel;
  double seconds = 0;
  bool is_right = false;  // Whether the first queries got the CPU's hits.
};

struct SpeedReport {
  [[nodiscard]] double read_bytes_per_second() const {
    return static_cast<double>(rows * dims * 2) / read_seconds;
  }
  // Multiply-adds, in the last search, which is a batch.
  [[nodiscard]] double products_per_second() const {
    return static_cast<double>(rows * dims * searches.back().queries) / searches.back().seconds;
  }

  std::uint64_t rows = 0;  // Of FP16.
  std::uint32_t dims = 0;
  double read_seconds = 0;
  std::vector<SearchSpeed> searches;
};

// Takes as many rows as the device searches in a moment, up to 768 MiB, so that they outgrow its caches.
SpeedReport measure_speed(const DeviceOptions& options);

}  // namespace hrxdb::self_test
