// What rules cost, in the batches that reach an engine. The conformance suite checks the answers.
#include <doctest/doctest.h>

#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "backend/forwarding_engine.h"
#include "search/searcher_impl.h"
#include "support/fixture.h"

namespace hrxdb {
namespace {

constexpr std::size_t kRows = 60'000;
constexpr std::size_t kQueries = 20;

// The queries and the depth of each search.
using Passes = std::vector<std::pair<std::size_t, std::uint64_t>>;

class Recorder final : public backend::ForwardingEngine {
 public:
  using ForwardingEngine::ForwardingEngine;

  void search(const backend::Batch& batch, backend::HitLists lists) override {
    passes.emplace_back(batch.count, batch.k);
    ForwardingEngine::search(batch, lists);
  }
  [[nodiscard]] bool is_streamed() const override { return streamed; }

  Passes passes;
  bool streamed = false;
};

Corpus rows_on_a_line() {
  fixture::Matrix rows = fixture::constant(kRows, 1, 0);
  std::iota(rows.values.begin(), rows.values.end(), 0.0F);
  return fixture::corpus_of(rows, {{DType::kF32}});
}

// Row r is at distance r from every query.
struct Line {
  Line() {
    auto engine = std::make_unique<Recorder>(std::move(searcher.impl().engine));
    recorder = engine.get();
    searcher.impl().engine = std::move(engine);
  }

  Passes search() {
    searcher.search(std::vector<float>(kQueries), rules, options, results);
    return std::exchange(recorder->passes, {});
  }

  void group_by_runs_of(std::uint32_t rows) {
    std::vector<std::uint32_t> groups(kRows);
    for (std::uint32_t row = 0; row < kRows; ++row) groups[row] = row / rows;
    options.groups = std::make_shared<const std::vector<std::uint32_t>>(std::move(groups));
  }

  static std::vector<std::uint64_t> first_rows(std::size_t count) {
    std::vector<std::uint64_t> rows(count);
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
  }

  Searcher searcher{rows_on_a_line(), {.device = "cpu"}};
  Recorder* recorder = nullptr;
  SearchOptions options{.metric = Metric::kL2};
  std::vector<QueryRules> rules{kQueries};
  Results results;
};

TEST_CASE_FIXTURE(Line, "a deep query makes no other deep, and a short allow-list needs no scan") {
  rules[3].k = 5000;
  rules[4].excluded_rows = first_rows(50);
  rules[5].only_rows = first_rows(500);
  CHECK(search() == Passes{{kQueries - 2, 60}, {1, 5000}});
}

TEST_CASE_FIXTURE(Line,
                  "only lists that come up short are searched again, and the next batch starts deep enough") {
  options.k = kAllRows;
  options.bounds.max = 99;
  rules[7].max_score = 999;
  CHECK(search() == Passes{{kQueries, 192}, {1, 1536}});
  CHECK(results.hits(7).size() == 1000);
  CHECK(search().size() == 1);
}

TEST_CASE_FIXTURE(Line, "a pass over streamed rows goes deeper than seems needed") {
  recorder->streamed = true;
  CHECK(search() == Passes{{kQueries, 10}});
  options.k = kAllRows;
  options.bounds.max = 999;
  CHECK(search().size() == 1);
}

TEST_CASE_FIXTURE(Line, "a huge list of exclusions ends up in a bitmap") {
  rules[0].excluded_rows = first_rows(50'000);
  CHECK(search().back() == Passes::value_type{1, 10});
  CHECK(results.hits(0).front().row == 50'000);
}

TEST_CASE_FIXTURE(Line, "queries pass huge groups together, and never go deep") {
  group_by_runs_of(10'000);
  SUBCASE("with a k past the last group") {}
  SUBCASE("with no k") { options.k = kAllRows; }
  const Passes passes = search();
  CHECK(passes.size() <= 9);
  for (const auto& [queries, depth] : passes) {
    CHECK(queries == kQueries);
    CHECK(depth < 20'000);
  }
  REQUIRE(results.hits(kQueries - 1).size() == 6);
  CHECK(results.hits(kQueries - 1).back().row == 50'000);
}

TEST_CASE_FIXTURE(Line, "an approximate engine gets each query at depths of its own, every time") {
  searcher.impl().is_approximate = true;
  rules[0].excluded_rows = first_rows(100);
  const Passes expected{{1, 74}, {1, 110}, {kQueries - 1, 10}};
  CHECK(search() == expected);
  CHECK(search() == expected);
}

}  // namespace
}  // namespace hrxdb
