// The rest of what a Searcher promises: errors, warnings, reuse and threads.
#include <algorithm>
#include <cmath>
#include <future>

#include "conformance/trial.h"

namespace conformance {
namespace {

Matrix rows_with_bad_ones() {
  Matrix rows = random_rows(300, 19, 1);
  rows.row(7)[18] = NAN;
  rows.row(8)[0] = INFINITY;
  rows.row(299)[3] = -INFINITY;
  return rows;
}

void check_against_oracle(const std::vector<Hits>& lists, const Matrix& queries, const Matrix& rows,
                          const hrxdb::SearchOptions& options, std::span<const std::uint64_t> excluded = {}) {
  REQUIRE(lists.size() == queries.rows());
  for (std::size_t query = 0; query < lists.size(); ++query) {
    const std::vector<float> scores = oracle::scores(options.metric, queries.row(query), rows, excluded);
    CHECK(difference(lists[query], oracle::best(options.metric, scores, options.k)) == "");
  }
}

TEST_CASE("fewer rows than k, and no rows at all") {
  for (const std::size_t count : {3, 0}) {
    const Trial trial{.rows = random_rows(count, 6, 2), .queries = random_rows(2, 6, 3), .batches = {0, 2}};
    check_search(trial);
    check_score_all(trial);
  }
}

TEST_CASE("a bad query gets an error and leaves the others alone") {
  Trial trial{.rows = random_rows(100, 10, 4), .queries = random_rows(14, 10, 5), .batches = {1, 4, 14}};
  trial.queries.row(0)[9] = NAN;
  trial.queries.fill_row(2, 0);
  trial.queries.row(13)[4] = -INFINITY;
  check_search(trial);
  check_score_all(trial);

  for_each_searcher(corpus_of(trial.rows), [&](Searcher& searcher) {
    hrxdb::Results results;
    searcher.search(trial.queries.values, {}, results);
    CHECK(mentions(results.error(0), "NaN at index 9"));
    CHECK(mentions(results.error(2), "all zeros"));
    CHECK(mentions(results.error(13), "infinity at index 4"));
  });
}

TEST_CASE("a score too large for FP32 is that query's error") {
  const Matrix rows{2, {1, 1, 3e38F, 3e38F, 2, 2}};
  const Matrix queries{2, {1, 1, 0.25F, 0.25F, -1, -1}};
  const Trial trial{rows, queries, {{DType::kF32}}, kAllMetrics, {1, 3}};
  check_search(trial);
  check_score_all(trial);

  for_each_searcher(corpus_of(rows, trial.layout), [&](Searcher& searcher) {
    hrxdb::Results results;
    searcher.search(queries.values, {Metric::kInnerProduct, 1}, results);
    CHECK(mentions(results.error(0), "row 1 is too large"));
    CHECK(results.error(1) == "");
    CHECK(results.error(2) == "");  // Its overflow is no hit.
  });
}

TEST_CASE("files: the first bad row is an error that names it, every time, even if it is excluded") {
  const Matrix queries = random_rows(9, 19, 6);
  const hrxdb::RowSet excluded{std::vector<std::uint64_t>{7}, 300};
  for (const DType dtype : {DType::kF16, DType::kBF16, DType::kF32}) {
    const Corpus corpus = corpus_of(rows_with_bad_ones(), {{dtype}, 200, Storage::kFile});
    for_each_searcher(corpus, [&](Searcher& searcher) {
      std::vector<float> scores(300);
      const auto names_it = [](const std::function<void()>& action) {
        return mentions(message_of(ErrorKind::kData, action), "rows-0.raw: row 7 ");
      };
      CHECK(names_it([&] { search(searcher, queries.first(1), {Metric::kL2, 1, excluded}); }));
      CHECK(names_it([&] { search(searcher, queries.values, {}); }));
      CHECK(names_it([&] { searcher.score_all(queries.first(1), {}, scores); }));
    });
  }
}

TEST_CASE("files: skipped and zero rows keep their numbers, and each kind gets one warning") {
  Trial trial{.rows = rows_with_bad_ones(),
              .queries = random_rows(9, 19, 7),
              .layout = {.segment_rows = 200, .storage = Storage::kFile, .skip_bad = true},
              .ks = {5, hrxdb::kAllRows},
              .batches = {1, 9}};
  trial.rows.fill_row(6, 0);
  trial.rows.fill_row(250, -0.0F);
  check_search(trial);
  check_score_all(trial);

  std::vector<std::string> warnings;
  const auto test = [&](Searcher& searcher) {
    warnings.clear();
    search(searcher, trial.queries.values, {Metric::kL2});
    REQUIRE(warnings.size() == 1);
    CHECK(mentions(warnings[0], "skipped 3 rows"));
    search(searcher, trial.queries.first(1), {Metric::kCosine});
    search(searcher, trial.queries.values, {Metric::kCosineDistance});
    REQUIRE(warnings.size() == 2);
    CHECK(mentions(warnings[1], "2 rows of all zeros"));
  };
  for_each_searcher(corpus_of(trial.rows, trial.layout), test,
                    [&](const std::string& warning) { warnings.push_back(warning); });
}

TEST_CASE("score_all gives every score") {
  check_score_all({.rows = random_rows(130, 33, 8),
                   .queries = random_rows(70, 33, 9, DType::kF32),
                   .layout = {.segment_rows = 77},
                   .metrics = kAllMetrics,
                   .batches = {1, 70}});
}

TEST_CASE("gather returns the stored values, in the order asked") {
  const std::vector dtypes{DType::kF32, DType::kI8, DType::kF16, DType::kBF16, DType::kU8};
  Matrix rows{35};
  for (const DType dtype : dtypes) rows.append(fixture::hostile_rows(20, 35, 10, dtype));
  std::vector<std::uint64_t> wanted{99, 0, 99};
  for (std::uint64_t row = 0; row < 100; ++row) wanted.push_back(row * 37 % 100);

  for_each_searcher(corpus_of(rows, {dtypes, 20, Storage::kMisaligned}), [&](Searcher& searcher) {
    Matrix found = constant(wanted.size(), 35, 0);
    searcher.gather(wanted, found.values);
    for (std::size_t i = 0; i < wanted.size(); ++i)
      CHECK(std::ranges::equal(found.row(i), rows.row(wanted[i])));
    const std::vector<std::uint64_t> beyond{100};
    CHECK(mentions(message_of(ErrorKind::kData, [&] { searcher.gather(beyond, found.row(0)); }), "row 100"));
  });
}

TEST_CASE("one searcher serves changing k, metric, batch and exclusions") {
  const Matrix rows = random_rows(400, 12, 11);
  for_each_searcher(corpus_of(rows), [&](Searcher& searcher) {
    searcher.reserve(4, 10);
    fixture::Random random{12};
    std::uint64_t query_count = 0;
    for (std::uint64_t round = 0; round < 10; ++round) {
      const Matrix queries = random_rows(random.pick<std::size_t>({1, 3, 40}), 12, round);
      std::vector<std::uint64_t> excluded(random.pick<std::size_t>({0, 300}));
      for (std::uint64_t& row : excluded) row = random.below(400);
      const hrxdb::SearchOptions options{
          random.pick(kAllMetrics), random.pick<std::uint64_t>({1, 7, 200}), {excluded, 400}};
      check_against_oracle(search(searcher, queries.values, options), queries, rows, options, excluded);
      query_count += queries.rows();
    }
    CHECK(searcher.stats().queries == query_count);
    CHECK(searcher.stats().rows_rescored >= query_count);
    CHECK(searcher.preferred_batch(hrxdb::kAllRows) >= 1);
  });
}

TEST_CASE("searchers of one corpus work on several threads at once") {
  const Matrix rows = random_rows(500, 16, 13);
  const Matrix queries = random_rows(10, 16, 14);
  const Corpus corpus = corpus_of(rows);
  for (const Variant& variant : variants()) {
    INFO(variant.name());
    std::vector<std::future<std::vector<Hits>>> answers;
    answers.reserve(kMainMetrics.size());
    for (const Metric metric : kMainMetrics) {
      answers.push_back(std::async(std::launch::async, [&, metric] {
        Searcher searcher{corpus, variant.options()};
        search(searcher, queries.first(1), {metric});
        return search(searcher, queries.values, {metric});
      }));
    }
    for (std::size_t i = 0; i < answers.size(); ++i) {
      check_against_oracle(answers[i].get(), queries, rows, {kMainMetrics[i]});
    }
  }
}

TEST_CASE("a scan rules out most rows" * doctest::test_suite("large")) {
  const Matrix rows = random_rows(200'000, 64, 15);
  const Matrix queries = random_rows(20, 64, 16);
  for_each_searcher(corpus_of(rows), [&](Searcher& searcher) {
    search(searcher, queries.values, {});
    // These rows have no structure, so a head that is forced on them rules out few.
    if (mentions(searcher.stats().kernel, "head")) return;
    CHECK(searcher.stats().rows_rescored < queries.rows() * rows.rows() / 10);
  });
}

TEST_CASE("misuse is refused") {
  const std::vector<float> four(4, 1);
  for_each_searcher(corpus_of(constant(2, 4, 1)), [&](Searcher& searcher) {
    std::vector<float> three(3, 1);
    CHECK(mentions(message_of(ErrorKind::kUsage, [&] { search(searcher, three, {}); }), "3 values"));
    CHECK(mentions(message_of(ErrorKind::kUsage, [&] { search(searcher, four, {.k = 0}); }), "k is 0"));
    CHECK(mentions(message_of(ErrorKind::kUsage, [&] { searcher.score_all(four, {}, three); }), "3 scores"));
  });
  const std::vector<std::uint64_t> rows{1, 5};
  CHECK(mentions(message_of(ErrorKind::kData, [&] { std::ignore = hrxdb::RowSet(rows, 5); }), "row 5"));
}

}  // namespace
}  // namespace conformance
