// When the CPU builds a sketch, which one it scans, and the model that it goes by.
#include <doctest/doctest.h>

#include "backend/pruning_model.h"
#include "hrxdb/hrxdb.h"
#include "support/fixture.h"

namespace hrxdb {
namespace {

using backend::PruningModel;
using enum kernels::Encoding;

constexpr std::uint32_t kDims = 128;

const Corpus& gaussian_corpus() {
  static const Corpus corpus = fixture::corpus_of(fixture::random_rows(50'000, kDims, 1));
  return corpus;
}

Searcher on_cpu(DeviceOptions options, const Corpus& corpus = gaussian_corpus()) {
  options.device = "cpu";
  return Searcher{corpus, options};
}

// The name of the scan, without its instruction set.
std::string scan_for(Searcher& searcher, std::size_t queries, std::uint64_t k = 1) {
  Results results;
  searcher.search(fixture::random_rows(queries, kDims, searcher.stats().queries + 2).values, {.k = k},
                  results);
  const std::string kernel = searcher.stats().kernel;
  return kernel.substr(0, kernel.find('-'));
}

TEST_CASE("more rows survive a narrower code, a larger k and more dimensions") {
  for (const std::uint32_t dims : {1, 100, 384, 65536}) {
    const PruningModel model{1'000'000, dims};
    for (const std::uint64_t k : {1, 10, 1000, 1'000'000}) {
      CHECK(model.survivors(kValues, k) >= 0.99 * static_cast<double>(k));
      CHECK(model.survivors(kSketch8, k) >= model.survivors(kValues, k));
      CHECK(model.survivors(kSketch4, k) >= model.survivors(kSketch8, k));
      CHECK(model.survivors(kSketch4, k) <= 1'000'000);
    }
    CHECK(model.survivors(kSketch8, 100) > model.survivors(kSketch8, 10));
    CHECK(PruningModel{1'000'000, 2 * dims}.survivors(kSketch8, 10) > model.survivors(kSketch8, 10));
  }
}

TEST_CASE("the model learns what it is told, and survives being told the extremes") {
  PruningModel model{1'000'000, 1024};
  const double at_8_bits = model.survivors(kSketch8, 10);
  for (int search = 0; search < 30; ++search) model.observe(kSketch4, 10, 500);
  CHECK(model.survivors(kSketch4, 10) == doctest::Approx(500).epsilon(0.02));
  CHECK(model.survivors(kSketch8, 10) < at_8_bits);

  for (const double survivors : {0.0, 1e6}) {
    for (int search = 0; search < 30; ++search) model.observe(kSketch4, 10, survivors);
    CHECK(model.survivors(kSketch4, 10) == doctest::Approx(std::max(survivors, 10.0)).epsilon(0.02));
  }
}

TEST_CASE("the model predicts how well Gaussian rows prune") {
  Searcher searcher = on_cpu({.threads = 1, .sketch = Sketch::k4Bits});
  for (int query = 0; query < 20; ++query) scan_for(searcher, 1, 10);
  const double rescored = static_cast<double>(searcher.stats().rows_rescored) / 20;
  const double predicted = PruningModel{gaussian_corpus().rows(), kDims}.survivors(kSketch4, 10);
  CHECK(rescored > predicted / 1.5);
  CHECK(rescored < predicted * 1.5);
}

TEST_CASE("one query builds no sketch, but a stream of them comes to") {
  Searcher searcher = on_cpu({});
  CHECK(scan_for(searcher, 1) == "rows");
  CHECK(searcher.stats().bytes.at("sketch") == 0);
  for (int query = 0; query < 50; ++query) scan_for(searcher, 1);
  CHECK(searcher.stats().bytes.at("sketch") > 0);
}

TEST_CASE("the width follows k, and searchers share what was built") {
  Searcher searcher = on_cpu({.expected_queries = 1'000'000});
  CHECK(scan_for(searcher, 1, 200) == "sketch8");
  CHECK(searcher.stats().bytes.at("sketch") == gaussian_corpus().rows() * (kDims + 16));
  CHECK(scan_for(searcher, 1, gaussian_corpus().rows()) == "rows");
  Searcher second = on_cpu({});
  CHECK(scan_for(second, 1) == "sketch8");
}

std::string scan_for(Searcher& searcher, const fixture::Matrix& queries) {
  Results results;
  searcher.search(queries.values, {}, results);
  return searcher.stats().kernel.substr(0, searcher.stats().kernel.find('-'));
}

TEST_CASE("a long job gets a head only if the rows have structure, and only while its queries share that") {
  constexpr std::uint32_t kWide = 384;
  const DeviceOptions long_job{.expected_queries = 1'000'000};
  Searcher gaussian = on_cpu(long_job, fixture::corpus_of(fixture::random_rows(20'000, kWide, 1)));
  CHECK(!scan_for(gaussian, fixture::random_rows(32, kWide, 2)).starts_with("head"));

  const Corpus corpus = fixture::corpus_of(fixture::structured_rows(20'000, kWide, 1));
  const fixture::Matrix queries = fixture::structured_rows(32, kWide, 2);
  Searcher short_job = on_cpu({}, corpus);
  CHECK(!scan_for(short_job, queries).starts_with("head"));
  Searcher cramped = on_cpu({.memory_bytes = 4 << 20, .expected_queries = 1'000'000}, corpus);
  CHECK(!scan_for(cramped, queries).starts_with("head"));

  Searcher searcher = on_cpu(long_job, corpus);
  CHECK(scan_for(searcher, queries).starts_with("head"));
  CHECK(searcher.stats().rows_rescored < queries.rows() * corpus.rows() / 50);

  const fixture::Matrix unlike = fixture::random_rows(32, kWide, 3);
  for (int batch = 0; batch < 8; ++batch) scan_for(searcher, unlike);
  const std::uint64_t before = searcher.stats().rows_rescored;
  scan_for(searcher, unlike);
  CHECK(searcher.stats().rows_rescored - before < unlike.rows() * corpus.rows() / 50);
}

TEST_CASE("a sketch stays within the memory budget") {
  DeviceOptions options{.memory_bytes = 2 << 20, .expected_queries = 1'000'000};
  Searcher searcher = on_cpu(options);
  CHECK(scan_for(searcher, 1) == "rows");
  options.sketch = Sketch::k4Bits;
  Searcher forced = on_cpu(options);
  CHECK_THROWS_WITH_AS(scan_for(forced, 1), doctest::Contains("the sketch needs 4000000 bytes"), Error);
}

TEST_CASE("a sketch that rules nothing out is given up, but not for ever") {
  Searcher searcher =
      on_cpu({.expected_queries = 1'000'000}, fixture::corpus_of(fixture::constant(20'000, kDims, 1)));
  CHECK(scan_for(searcher, 1).starts_with("sketch"));
  for (int query = 0; query < 10; ++query) scan_for(searcher, 1);
  CHECK(scan_for(searcher, 1) == "rows");
  int retries = 0;
  for (int query = 0; query < 80; ++query) retries += scan_for(searcher, 1) == "rows" ? 0 : 1;
  CHECK(retries > 0);
  CHECK(retries < 8);
}

}  // namespace
}  // namespace hrxdb
