// Every kind of work that a device does, each as a small job whose answer must be the same on all devices.
// hrxdb-info --self-test runs them, and so do the tests that make the emulator's runtime fail.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"

namespace hrxdb::self_test {

struct TestSize {
  std::uint64_t rows = 0;
  std::uint32_t dims = 0;
  std::vector<std::size_t> batches;  // Sizes of batches of queries, in ascending order.
};

// `dtype` is kF16, kF32 or kU8. Numbers lie between -1 and 1.
Corpus random_corpus(DType dtype, std::uint64_t rows, std::uint32_t dims, std::uint64_t seed);
// Queries with the values that random_corpus() gives for the same arguments.
std::vector<float> random_queries(DType dtype, std::size_t count, std::uint32_t dims, std::uint64_t seed);

struct TestData {
  explicit TestData(TestSize of_size);

  // The first `count` queries of the type that suits the corpus.
  [[nodiscard]] std::span<const float> queries_for(const Corpus& corpus, std::size_t count) const;
  [[nodiscard]] std::size_t query_count() const { return size.batches.back(); }

  TestSize size;
  Corpus halves;
  Corpus floats;
  Corpus bytes;
  std::vector<float> float_queries;
  std::vector<float> byte_queries;
};

struct JobOutput {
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

struct TestJob {
  std::string_view name;
  JobOutput (*run)(const TestData&, const DeviceOptions&);
  bool is_for_gpus = false;  // If set, the CPU runs an ordinary search in its place, only as the reference.
};

// These use the scan that the options choose. The first three search once for each batch size.
extern const TestJob kSearchJob;
extern const TestJob kHeadJob;
extern const TestJob kHammingJob;
extern const TestJob kKMeansJob;

// The other searches, and the indexes.
std::span<const TestJob> search_jobs();
// Top-k and the column primitives.
std::span<const TestJob> array_jobs();

// The options that produce the reference answers: the CPU's portable code, with no sketch.
inline DeviceOptions reference_options() {
  return {.device = "cpu", .sketch = Sketch::kNone, .schedule = "isa=portable"};
}

}  // namespace hrxdb::self_test
