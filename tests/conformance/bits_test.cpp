// Hamming distances, and voting under every metric, are the oracle's.
#include <algorithm>
#include <bit>
#include <cmath>

#include "conformance/trial.h"
#include "search/searcher_impl.h"
#include "search/vote.h"

namespace conformance {
namespace {

using hrxdb::kAllRows;
using hrxdb::ScoreBounds;
using hrxdb::SearchOptions;
using hrxdb::kernels::Votes;

constexpr Metric kHamming = Metric::kHamming;

Trial bit_trial(std::size_t rows, std::uint32_t bytes, std::size_t queries, DType dtype = DType::kU8) {
  return {.rows = random_rows(rows, bytes, 1, dtype),
          .queries = random_rows(queries, bytes, 2, dtype),
          .layout = {{dtype}},
          .metrics = {kHamming}};
}

TEST_CASE("hamming: a known answer") {
  const Matrix rows{2, {0x00, 0x00, 0xFF, 0xFF, 0x0F, 0x80, 0x0F, 0x81}};
  for_each_searcher(corpus_of(rows, {{DType::kU8}}), [](Searcher& searcher) {
    const Hits hits = search(searcher, std::vector<float>{0x0F, 0x01}, {.metric = kHamming}).front();
    CHECK(difference(hits, Hits{{3, 1}, {2, 2}, {0, 5}, {1, 11}}) == "");
  });
}

TEST_CASE("hamming: widths around those of words, chunks and counters") {
  for (const std::uint32_t bytes : {1, 7, 8, 9, 16, 32, 48, 129, 257}) {
    Trial trial = bit_trial(140, bytes, 5, bytes % 2 == 0 ? DType::kU8 : DType::kI8);
    // Every bit differs, which fills any counter that can be filled.
    trial.rows.fill_row(3, 0);
    trial.queries.fill_row(0, bytes % 2 == 0 ? 255 : -1);
    trial.layout.segment_rows = 100;
    trial.layout.storage = bytes % 2 == 0 ? Storage::kMemory : Storage::kMisaligned;
    trial.ks = {kAllRows};
    trial.batches = {1, 5};
    check_search(trial);
  }
}

TEST_CASE("files: hamming over rows with a count between them") {
  for (const std::uint32_t bytes : {8, 16, 32, 48}) {
    Trial trial = bit_trial(140, bytes, 5, DType::kU8);
    trial.layout.segment_rows = 100;
    trial.layout.storage = Storage::kStrided;
    trial.ks = {kAllRows};
    trial.batches = {1, 5};
    check_search(trial);
  }
}

TEST_CASE("hamming: ties go to the lower row, wherever the floor falls among them") {
  Trial trial = bit_trial(3000, 1, 5);
  for (std::size_t row = 1000; row < 2500; ++row) trial.rows.set_row(row, trial.queries.row(0));
  trial.ks = {1, 33, 400};
  trial.batches = {1, 5};
  trial.excluded = {0, 1000, 1001, 1127, 2999};
  check_search(trial);
}

TEST_CASE("hamming: every score, and the same searcher under other metrics") {
  Trial trial = bit_trial(300, 12, 3);
  trial.metrics = {kHamming, Metric::kL2Squared, kHamming};
  trial.excluded = {7, 299};
  check_search(trial);
  check_score_all(trial);
}

TEST_CASE("hamming: bounds, a range and listed rows") {
  const Trial trial = bit_trial(900, 5, 6);
  const SearchOptions options{.metric = kHamming, .k = kAllRows, .rows = {100, 777}};
  const std::vector<hrxdb::QueryRules> rules{
      {.max_score = 15},    {.min_score = 16.5F, .max_score = 18.5F},
      {.max_score = -0.5F}, {.k = 3, .min_score = 20},
      {.max_score = 1e30F}, {.only_rows = {{5, 776, 100, 300}}, .scored_rows = {899}}};
  for_each_searcher(corpus_of(trial.rows, trial.layout), [&](Searcher& searcher) {
    hrxdb::Results results;
    searcher.search(trial.queries.values, rules, options, results);
    for (std::size_t query = 0; query < rules.size(); ++query) {
      const std::vector<float> scores = oracle::scores(kHamming, trial.queries.row(query), trial.rows);
      CHECK(difference(results.hits(query), oracle::hits(scores, options, rules[query])) == "");
      for (const Hit& hit : results.scored(query)) CHECK(hit.score == scores[hit.row]);
    }
  });
}

TEST_CASE("hamming: a query must be bytes like the rows, and the rows must be bytes") {
  const std::vector<float> queries{255, -1, 0.5F, 256, NAN, 127};
  for (const DType dtype : {DType::kU8, DType::kI8}) {
    Searcher searcher{corpus_of(constant(2, 1, 1), {{dtype}}), variants().front().options()};
    hrxdb::Results results;
    searcher.search(queries, {.metric = kHamming}, results);
    for (std::size_t query = 0; query < queries.size(); ++query) {
      CHECK(results.error(query).empty() == (query == 5 || query == (dtype == DType::kU8 ? 0 : 1)));
    }
  }
  for (const auto& dtypes : {std::vector{DType::kF16}, std::vector{DType::kU8, DType::kI8}}) {
    Searcher searcher{corpus_of(constant(2, 1, 1), {dtypes, 1}), variants().front().options()};
    CHECK(mentions(message_of(ErrorKind::kUsage, [&] { search(searcher, queries, {.metric = kHamming}); }),
                   "packed bits"));
  }
}

// Anchors whose bounds each pass about a share of the rows.
struct Election {
  Election(Trial given, double share, unsigned family_count) : trial{std::move(given)} {
    options = {.metric = trial.metrics.front(), .excluded = {trial.excluded, trial.rows.rows()}};
    voted.resize(trial.rows.rows());
    for (std::size_t query = 0; query < trial.queries.rows(); ++query) {
      const auto scores =
          oracle::scores(options.metric, trial.queries.row(query), trial.rows, trial.excluded);
      const Hits ranked = oracle::best(options.metric, scores, kAllRows);
      const auto last = static_cast<std::size_t>(share * static_cast<double>(ranked.size() - 1));
      const auto [min, max] = std::minmax(ranked[query % 2].score, ranked[last].score);
      bounds.push_back({min, max});
      families.push_back(static_cast<std::uint8_t>(63 - query % family_count));
      for (const Hit& hit : ranked) {
        if (hit.score >= min && hit.score <= max) voted[hit.row] |= std::uint64_t{1} << families.back();
      }
    }
  }

  void check(Searcher& searcher, unsigned min_votes) const {
    std::vector<Votes> expected;
    for (std::uint64_t row = 0; row < voted.size(); ++row) {
      const bool wins = static_cast<unsigned>(std::popcount(voted[row])) >= min_votes;
      if (wins && options.rows.contains(row)) expected.push_back({row, voted[row]});
    }
    std::vector<Votes> found;
    count_votes(searcher, {trial.queries.values, bounds, {families, min_votes}}, options,
                [&](hrxdb::RowRange, std::span<const Votes> page) {
                  found.insert(found.end(), page.begin(), page.end());
                });
    REQUIRE(!expected.empty());
    REQUIRE(found.size() == expected.size());
    CHECK(found == expected);
  }

  void check(unsigned min_votes) const {
    for_each_searcher(corpus_of(trial.rows, trial.layout),
                      [&](Searcher& searcher) { check(searcher, min_votes); });
  }

  Trial trial;
  SearchOptions options;
  std::vector<ScoreBounds> bounds;
  std::vector<std::uint8_t> families;
  std::vector<std::uint64_t> voted;
};

Trial trial_for(Metric metric, std::size_t rows, std::size_t anchors) {
  if (metric == kHamming) return bit_trial(rows, 12, anchors);
  return {.rows = random_rows(rows, 12, 1), .queries = random_rows(anchors, 12, 2), .metrics = {metric}};
}

TEST_CASE("votes under every metric, with tight and loose bounds") {
  for (const Metric metric : {Metric::kCosine, Metric::kInnerProduct, Metric::kL2, kHamming}) {
    Trial trial = trial_for(metric, 400, 7);
    trial.excluded = {3, 200};
    trial.rows.fill_row(9, 0);
    Election{trial, 0.05, 3}.check(1);
    Election{trial, 0.6, 3}.check(3);
  }
}

TEST_CASE("votes of 64 families, for a range of rows that is counted in parts") {
  for (const Metric metric : {Metric::kCosineDistance, kHamming}) {
    Election election{trial_for(metric, 400, 70), 0.03, 64};
    election.options.rows = {130, 390};
    for_each_searcher(corpus_of(election.trial.rows, election.trial.layout), [&](Searcher& searcher) {
      searcher.impl().limits.depth = 150;
      election.check(searcher, 3);
    });
  }
}

TEST_SUITE("large") {
  TEST_CASE("hamming: many rows and queries") {
    Trial trial = bit_trial(20'000, 48, 270);
    for (std::size_t row = 6000; row < 16'000; ++row) trial.rows.set_row(row, trial.queries.row(1));
    trial.ks = {10, 1100};
    trial.batches = {2, 100, 270};
    check_search(trial);
  }

  TEST_CASE("votes for nearly every row") {
    for (const Metric metric : {Metric::kL2Squared, kHamming}) {
      Election{trial_for(metric, 60'000, 8), 0.9, 8}.check(8);
    }
  }
}

}  // namespace
}  // namespace conformance
