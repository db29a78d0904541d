#include "search/placement.h"
#include "hrxdb/devices.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>

#include "support/fixture.h"

namespace hrxdb {
namespace {

// Hides every GPU before a driver can start, so that these tests mean the same on any machine.
[[maybe_unused]] const bool kHidden =
    ::setenv("CUDA_VISIBLE_DEVICES", "-1", 1) == 0 && ::setenv("HIP_VISIBLE_DEVICES", "-1", 1) == 0;

Corpus small_corpus(std::size_t rows = 5) { return fixture::corpus_of(fixture::random_rows(rows, 4, 1)); }

Error error_from(const DeviceOptions& options, const Corpus& corpus = small_corpus()) {
  try {
    place(corpus, options);
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error{"nothing was thrown for " + options.device + " " + options.schedule};
}

TEST_CASE("without a usable GPU, auto takes the CPU however large the job") {
  const DeviceOptions options{.expected_queries = UINT64_MAX};
  REQUIRE(repays_gpu(small_corpus(), options));
  CHECK(place(small_corpus(), options).device == "cpu");
}

TEST_CASE("a named GPU that cannot be used is an error that gives the reason") {
  const std::vector<DeviceInfo> devices = list_devices();
  REQUIRE(devices.size() == 3);
  CHECK(devices[0].name == "cpu");
  CHECK(devices[0].problem == "");
  for (const DeviceInfo& device : {devices[1], devices[2]}) {
    REQUIRE(device.problem != "");
    for (const std::string& name : {device.name, device.name + ":0", device.name + ":7"}) {
      const Error error = error_from({.device = name});
      CHECK(error.kind() == ErrorKind::kDevice);
      CHECK(std::string{error.what()}.ends_with(device.problem));
    }
  }
  CHECK(error_from({.device = "gpu"}).kind() == ErrorKind::kDevice);
  CHECK(error_from({.device = "gpu"}, small_corpus(0)).kind() == ErrorKind::kDevice);
}

TEST_CASE("a name that is no device's is a usage error") {
  for (const char* name :
       {"", "tpu", "CUDA", "cpu:0", "gpu:0", "cuda:", "cuda:-1", "cuda:1x", "../libhrxdb"}) {
    CHECK(error_from({.device = name}).kind() == ErrorKind::kUsage);
  }
}

TEST_CASE("only a long job repays a GPU") {
  const std::shared_ptr<char> memory = fixture::guarded_memory(1'000'000UL * 384 * 2);
  const Corpus corpus = Corpus::from_memory(memory.get(), DType::kF16, 1'000'000, 384);
  for (const std::uint64_t queries : {0, 1, 100}) {
    CHECK_FALSE(repays_gpu(corpus, {.threads = 16, .expected_queries = queries}));
  }
  CHECK(repays_gpu(corpus, {.threads = 16, .expected_queries = 10'000}));
  CHECK(repays_gpu(corpus, {.threads = 1, .expected_queries = 300}));
  CHECK_FALSE(repays_gpu(small_corpus(), {.threads = 1, .expected_queries = 1'000'000}));
}

TEST_CASE("a schedule that the CPU cannot follow is refused") {
  CHECK(error_from({.schedule = "speed=11"}).kind() == ErrorKind::kUsage);
  CHECK(error_from({.schedule = "scan=mma"}).kind() == ErrorKind::kUsage);
  CHECK(error_from({.schedule = "isa=mmx"}).kind() == ErrorKind::kDevice);
}

TEST_CASE("the CPU's workspace keeps to its budget, and an impossible one says what is needed") {
  const Corpus corpus = fixture::corpus_of(fixture::random_rows(300, 384, 2));
  const std::string refusal = error_from({.memory_bytes = 1000}, corpus).what();
  const std::uint64_t needed = std::stoull(refusal.substr(refusal.rfind(' ')));
  CHECK(error_from({.memory_bytes = needed - 1}, corpus).kind() == ErrorKind::kUsage);

  const fixture::Matrix queries = fixture::random_rows(1500, 384, 3);
  Results unlimited;
  Searcher{corpus}.search(queries.values, {.k = 200}, unlimited);
  for (const std::uint64_t budget : {needed, 10 * needed}) {
    Searcher searcher{corpus, {.threads = 64, .memory_bytes = budget}};
    searcher.reserve(1500, 200);
    Results results;
    searcher.search(queries.values, {.k = 200}, results);
    CHECK(searcher.stats().bytes.at("workspace") <= budget);
    for (std::size_t query = 0; query < 1500; ++query) {
      REQUIRE(std::ranges::equal(results.hits(query), unlimited.hits(query)));
    }
  }
}

}  // namespace
}  // namespace hrxdb
