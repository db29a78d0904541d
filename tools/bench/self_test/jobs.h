// Every kind of work that a device does, each as a small job whose answer must be the same on all devices.
// hrxdb-info --self-test runs them, and so do the tests that make the emulator's runtime fail.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "bench/self_test/sample.h"
#include "hrxdb/searcher.h"

namespace hrxdb::self_test {

struct Answer {
  // The values must have no padding.
  template <typename Values>
  void add(const Values& values) {
    const std::span raw = std::as_bytes(std::span{values});
    bytes.append(reinterpret_cast<const char*>(raw.data()), raw.size());
  }
  void add_hits(const Results& results);

  std::string bytes;
  std::string kernel;  // The scan that ran last, if the job has one.
};

struct Job {
  std::string_view name;
  Answer (*run)(const Sample&, const DeviceOptions&);
  bool is_for_gpus = false;  // On the CPU it is then an ordinary search, which only gives the reference.
};

// These three follow the options' choice of scan. The first two search with each of the sample's batches.
extern const Job kSearchJob;
extern const Job kHammingJob;
extern const Job kKMeansJob;

// The other searches, and the indexes.
std::span<const Job> search_jobs();
// Top-k and the column primitives.
std::span<const Job> array_jobs();

// What the answers are compared with: the CPU's plainest code.
inline DeviceOptions reference_options() {
  return {.device = "cpu", .sketch = Sketch::kNone, .schedule = "isa=portable"};
}

}  // namespace hrxdb::self_test
