// A CancelScope stops a call at any of its polls, and leaves the corpus and the searcher as good as new.
#include <doctest/doctest.h>

#include <atomic>
#include <cerrno>
#include <fstream>
#include <random>
#include <tuple>
#include <vector>

#include "api_fixture.h"
#include "hrxdb/hrxdb.h"

namespace hrxdb {
namespace {

constexpr std::uint32_t kDims = 16;

Corpus random_corpus(std::vector<float>& values, std::size_t rows) {
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  values.resize(rows * kDims);
  for (float& value : values) value = std::normal_distribution<float>{}(random);
  return Corpus::from_memory(values.data(), DType::kF32, rows, kDims);
}

// Cancels `call` at ever later polls, until it ends first. Returns how often it was cancelled.
unsigned cancel_at_each_poll(const std::function<void()>& call, const std::function<void()>& afterwards) {
  unsigned cancelled = 0;
  for (unsigned last = 0;; last += 1 + last / 4, ++cancelled) {
    std::atomic<unsigned> polls = 0;
    const auto outcome = refusal([&] {
      const CancelScope scope{[&] { return polls++ >= last; }};
      call();
    });
    afterwards();
    if (!outcome) return cancelled;
    REQUIRE(outcome == ErrorKind::kCancelled);
  }
}

TEST_CASE("a searcher that was cancelled gives the right hits afterwards") {
  std::vector<float> values;
  const Corpus corpus = random_corpus(values, 20'000);
  const auto hits_of = [&](Searcher& searcher) {
    Results results;
    searcher.search(std::span{values}.first(std::size_t{40} * kDims), {}, results);
    std::vector<Hit> hits;
    for (std::size_t i = 0; i < results.size(); ++i)
      hits.insert(hits.end(), results.hits(i).begin(), results.hits(i).end());
    return hits;
  };
  Searcher plain{corpus, {.device = "cpu", .sketch = Sketch::kNone}};
  const std::vector<Hit> expected = hits_of(plain);
  for (const Sketch sketch : {Sketch::kNone, Sketch::k8Bits}) {
    std::optional<Searcher> searcher;
    const auto search = [&] {
      searcher.emplace(Corpus::concatenate({corpus}),
                       DeviceOptions{.device = "cpu", .sketch = sketch, .schedule = "stripe_rows=1000"});
      hits_of(*searcher);
    };
    CHECK(cancel_at_each_poll(search, [&] { CHECK((hits_of(*searcher) == expected)); }) > 5);
  }
}

TEST_CASE_FIXTURE(InFolder, "a cancelled job leaves no file, and opening a corpus can be cancelled") {
  std::vector<float> values;
  const Corpus corpus = random_corpus(values, 2000);
  const auto write = [&] {
    knn_graph(corpus, {.device = {.device = "cpu"}}, *open_output<Answer>({.path = "graph.jsonl"}));
  };
  unsigned files = 0;
  CHECK(cancel_at_each_poll(write, [&] { files += std::filesystem::is_empty(".") ? 0 : 1; }) > 3);
  CHECK(files == 1);

  gather(corpus, {}, *open_output<RowRecord>({.path = "rows.jsonl"}));
  CHECK(cancel_at_each_poll([] { Corpus::open({"rows.jsonl"}); }, [] {}) > 2);
}

TEST_CASE_FIXTURE(InFolder, "errors of files") {
  try {
    Corpus::open({"missing.npy"});
    FAIL("it opened");
  } catch (const Error& error) {
    CHECK(error.error_number() == ENOENT);
  }
  std::ofstream{"rows.json"} << "[[1,0]]";
  const Corpus corpus = Corpus::open({"rows.json"});
  CHECK(!refusal([&] { expect_unchanged(corpus); }));
  std::ofstream{"rows.json"} << "[[1,0],[0,1]]";
  CHECK(refusal([&] { expect_unchanged(corpus); }) == ErrorKind::kData);
}

}  // namespace
}  // namespace hrxdb
