// Every rule, alone and with the others, gives the oracle's hits: in one piece, and in pages.
#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <utility>

#include "conformance/trial.h"
#include "search/searcher_impl.h"

namespace conformance {
namespace {

using hrxdb::kAllRows;
using hrxdb::QueryRules;
using hrxdb::Results;
using hrxdb::SearchOptions;
using Rows = std::vector<std::uint64_t>;

constexpr hrxdb::Limits kCramped{.hits = 300, .depth = 200, .dropped = 40, .listed = 100};

struct Answer {
  Hits hits;
  Hits scored;
  bool fails = false;
};

// A search, and the means to set rules that suit its scores.
struct Job {
  Job(Matrix corpus_rows, Matrix all_queries, Metric metric)
      : rows{std::move(corpus_rows)}, queries{std::move(all_queries)}, options{.metric = metric} {
    for (std::size_t query = 0; query < queries.rows(); ++query) {
      scores.push_back(oracle::scores(metric, queries.row(query), rows));
      ranked.push_back(oracle::best(metric, scores.back(), kAllRows));
    }
  }

  QueryRules& own(std::size_t query) {
    rules.resize(queries.rows());
    return rules[query];
  }

  [[nodiscard]] Rows best_rows(std::size_t query, std::size_t count) const {
    Rows best;
    for (std::size_t rank = count; rank-- > 0;) best.push_back(ranked[query][rank].row);
    return best;
  }

  // Bounds that are exactly the scores at these ranks.
  [[nodiscard]] hrxdb::ScoreBounds between(std::size_t query, std::size_t first, std::size_t last) const {
    const auto [min, max] = std::minmax(ranked[query][first].score, ranked[query][last].score);
    return {min, max};
  }

  void group_by(const std::function<std::uint64_t(std::uint64_t row)>& group_of) {
    std::vector<std::uint32_t> groups(rows.rows());
    for (std::size_t row = 0; row < groups.size(); ++row)
      groups[row] = static_cast<std::uint32_t>(group_of(row));
    options.groups = std::make_shared<const std::vector<std::uint32_t>>(std::move(groups));
  }

  [[nodiscard]] Answer expected(std::size_t query) const {
    const QueryRules given = rules.empty() ? QueryRules{} : rules[query];
    Answer answer{oracle::hits(scores[query], options, given)};
    for (const std::uint64_t row : given.scored_rows) answer.scored.push_back({row, scores[query][row]});
    const auto is_infinite = [](const Hit& hit) { return std::isinf(hit.score); };
    const bool fails = !oracle::is_valid(options.metric, queries.row(query)) ||
                       std::ranges::any_of(answer.hits, is_infinite) ||
                       std::ranges::any_of(answer.scored, is_infinite);
    return fails ? Answer{.fails = true} : answer;
  }

  Matrix rows;
  Matrix queries;
  SearchOptions options;
  std::vector<QueryRules> rules;
  std::vector<std::vector<float>> scores;
  std::vector<Hits> ranked;
};

Job random_job(Metric metric = Metric::kCosine, std::size_t queries = 6, std::size_t rows = 700) {
  return {random_rows(rows, 12, 1), random_rows(queries, 12, 2, DType::kF32), metric};
}

void append_page(const Results& page, std::vector<Answer>& answers) {
  REQUIRE(page.first_query() + (page.earlier_hits() > 0 ? 1 : 0) == answers.size());
  answers.resize(page.first_query() + page.size());
  for (std::size_t i = 0; i < page.size(); ++i) {
    Answer& answer = answers[page.first_query() + i];
    REQUIRE(answer.hits.size() == (i == 0 ? page.earlier_hits() : 0));
    answer.hits.insert(answer.hits.end(), page.hits(i).begin(), page.hits(i).end());
    answer.scored.assign(page.scored(i).begin(), page.scored(i).end());
    answer.fails = !page.error(i).empty();
  }
}

std::vector<Answer> in_one_piece(Searcher& searcher, const Job& job) {
  Results results;
  searcher.search(job.queries.values, job.rules, job.options, results);
  std::vector<Answer> answers;
  append_page(results, answers);
  return answers;
}

std::vector<Answer> in_pages(Searcher& searcher, const Job& job) {
  std::vector<Answer> answers;
  bool continued = false;
  searcher.search_in_pages(job.queries.values, job.rules, job.options, [&](const Results& page) {
    REQUIRE(std::exchange(continued, page.is_continued()) == (page.earlier_hits() > 0));
    std::size_t hits = 0;
    for (std::size_t i = 0; i < page.size(); ++i) hits += page.hits(i).size();
    REQUIRE(hits <= searcher.impl().limits.hits);
    append_page(page, answers);
  });
  REQUIRE(!continued);
  return answers;
}

void check(const Job& job, const fixture::Layout& layout = {.segment_rows = 300}) {
  std::vector<Answer> expected;
  expected.reserve(job.queries.rows());
  for (std::size_t query = 0; query < job.queries.rows(); ++query) expected.push_back(job.expected(query));
  const auto compare = [&](const std::vector<Answer>& found) {
    REQUIRE(found.size() == expected.size());
    for (std::size_t query = 0; query < found.size(); ++query) {
      CAPTURE(query);
      REQUIRE(found[query].fails == expected[query].fails);
      REQUIRE(difference(found[query].hits, expected[query].hits) == "");
      REQUIRE(difference(found[query].scored, expected[query].scored) == "");
    }
  };
  for_each_searcher(corpus_of(job.rows, layout), [&](Searcher& searcher) {
    compare(in_one_piece(searcher, job));
    INFO("in pages");
    searcher.impl().limits = kCramped;
    searcher.impl().estimates = {{8, 64}, {8, 64}};
    compare(in_pages(searcher, job));
  });
}

Rows some_rows(fixture::Random& random, std::size_t most, std::size_t corpus_rows) {
  Rows rows(random.below(most + 1));
  for (std::uint64_t& row : rows) row = random.below(corpus_rows);
  return rows;
}

// Each rule is there about half of the time.
Job job_with_random_rules(std::uint64_t seed, std::size_t rows, std::size_t queries) {
  fixture::Random random{seed};
  const auto maybe = [&] { return random.below(2) == 0; };
  const auto some_k = [&] { return random.pick<std::uint64_t>({1, 7, 40, rows / 2, kAllRows}); };
  Matrix values = random_rows(rows, 9, seed);
  for (std::size_t row = 1; row < rows; row += 1 + random.below(4))
    values.set_row(row, values.row(random.below(row)));

  Job job{values, random_rows(queries, 9, seed + 1, DType::kF32), random.pick(kAllMetrics)};
  job.options.k = some_k();
  if (maybe()) job.options.excluded = {some_rows(random, 2 * rows, rows), rows};
  if (maybe()) job.options.rows = {random.below(rows / 2), rows / 2 + random.below(rows)};
  if (maybe()) job.options.bounds = job.between(0, random.below(10), random.below(rows));
  if (maybe())
    job.group_by([&, groups = 1 + random.below(rows / 2)](std::uint64_t) { return random.below(groups); });
  for (std::size_t query = 0; query < queries; ++query) {
    QueryRules& own = job.own(query);
    const hrxdb::ScoreBounds bounds = job.between(query, random.below(10), random.below(rows));
    if (maybe()) own.k = some_k();
    if (maybe()) own.min_score = bounds.min;
    if (maybe()) own.max_score = bounds.max;
    if (maybe()) own.excluded_rows = job.best_rows(query, random.below(rows / 3));
    if (random.below(4) == 0) own.only_rows = some_rows(random, rows / 2, rows);
    if (maybe()) own.scored_rows = some_rows(random, 5, rows);
  }
  return job;
}

TEST_CASE("bounds include their ends, under every metric") {
  for (const Metric metric : kAllMetrics) {
    CAPTURE(static_cast<int>(metric));
    Job job = random_job(metric, 5);
    job.options.bounds = job.between(0, 3, 30);
    job.options.k = metric == Metric::kCosine || metric == Metric::kL2 ? kAllRows : 40;
    REQUIRE(job.expected(0).hits.size() == 28);
    check(job);
  }
}

TEST_CASE("bounds that pass every row, one score or nothing") {
  for (const Metric metric : {Metric::kInnerProduct, Metric::kL2}) {
    Job job = random_job(metric);
    job.options.k = kAllRows;
    const float one = job.ranked[1][5].score;
    const std::vector<hrxdb::ScoreBounds> bounds{
        {-1e30F, 1e30F}, {one, one}, {3, 2}, {-2e9F, -1e9F}, {INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    for (std::size_t query = 0; query < bounds.size(); ++query) {
      job.own(query) = {.min_score = bounds[query].min, .max_score = bounds[query].max};
    }
    check(job);
  }
}

TEST_CASE("a list of equal scores goes on across depths, ranges and pages") {
  Job job{constant(700, 5, -1), constant(2, 5, 1), Metric::kCosine};
  job.options.k = kAllRows;
  job.options.bounds = {-1, -1};
  check(job);
}

TEST_CASE("a range of rows") {
  Job job = random_job(Metric::kL2Squared, 5);
  for (const hrxdb::RowRange range : {hrxdb::RowRange{129, 515}, {699, 9000}, {40, 40}, {800, 900}}) {
    job.options.rows = range;
    check(job);
  }
}

TEST_CASE("a searcher of some rows finds and scores no others") {
  Job job = random_job(Metric::kInnerProduct, 2);
  job.own(0).scored_rows = {5, 300, 699};
  job.own(1).only_rows = {{5, 300, 301, 699}};
  for (const Variant& variant : variants()) {
    INFO(variant.name());
    Searcher searcher{corpus_of(job.rows), {131, 600}, variant.options()};
    const std::vector<Answer> found = in_one_piece(searcher, job);
    const SearchOptions within{.metric = job.options.metric, .rows = {131, 600}};
    CHECK(difference(found[0].hits, oracle::hits(job.scores[0], within, {})) == "");
    CHECK(difference(found[0].scored, Hits{{5, NAN}, {300, job.scores[0][300]}, {699, NAN}}) == "");
    CHECK(difference(found[1].hits, oracle::hits(job.scores[1], within, job.rules[1])) == "");
  }
}

TEST_CASE("each query has its own k, exclusions, allow-list and rows to score") {
  Job job = random_job(Metric::kCosine, 10);
  job.own(0).k = kAllRows;
  job.own(1).k = 1;
  job.own(2).excluded_rows = job.best_rows(2, 3);
  job.own(3).excluded_rows = job.best_rows(3, 695);
  job.own(4).only_rows = Rows{};
  job.own(5) = {.excluded_rows = {8}, .only_rows = {{9, 8, 699, 9, 0}}};
  job.own(6).only_rows = Rows(400);
  std::iota(job.own(6).only_rows->begin(), job.own(6).only_rows->end(), 250);
  job.own(7) = {.excluded_rows = {4}, .scored_rows = {4, 699, 4, 0}};
  check(job);
}

TEST_CASE("groups") {
  Job job = random_job(Metric::kL2Squared, 3);
  SUBCASE("of a few rows") {
    job.group_by([](std::uint64_t row) { return row % 90 * 1000; });
  }
  SUBCASE("fewer than k") {
    job.group_by([](std::uint64_t row) { return row / 200; });
  }
  SUBCASE("that crowd out the others, and differ from query to query") {
    job.group_by([&](std::uint64_t row) { return row % 40 == 0 ? 2 + row : job.rows.row(row)[0] > 0; });
    job.own(2).excluded_rows = job.best_rows(2, 30);
  }
  SUBCASE("all of them") {
    job.options.k = kAllRows;
    job.group_by([](std::uint64_t row) { return row / 2; });
  }
  SUBCASE("whose best rows are excluded") {
    job.group_by([](std::uint64_t row) { return row % 30; });
    job.own(1).excluded_rows = job.best_rows(1, 20);
  }
  check(job);
}

TEST_CASE("a bad query, or a score too large, disturbs no other") {
  Matrix rows = random_rows(400, 4, 1, DType::kF32);
  rows.fill_row(7, 3e37F);
  Matrix queries = constant(7, 4, 100);
  queries.fill_row(1, NAN);
  for (const std::size_t query : {4, 5, 6}) queries.fill_row(query, -100);
  Job job{rows, queries, Metric::kInnerProduct};
  job.own(2).excluded_rows = {7};
  job.own(3) = {.excluded_rows = {7}, .scored_rows = {7}};
  job.own(5).k = kAllRows;
  job.own(6) = {.k = kAllRows, .min_score = -1e30F};
  for (std::size_t query = 0; query < 7; ++query)
    REQUIRE(job.expected(query).fails == (query % 2 == 1 || query == 0));
  check(job, {.dtypes = {DType::kF32}});
}

TEST_CASE("a mistake in a query's rules is its error, and one in the batch's is thrown") {
  Job job = random_job(Metric::kCosine, 5, 10);
  job.rules = {{.k = 0}, {.min_score = NAN}, {.excluded_rows = {10}}, {.only_rows = {{1, 11}}}, {}};
  Searcher searcher{corpus_of(job.rows), variants().front().options()};
  Results results;
  searcher.search(job.queries.values, job.rules, {}, results);
  CHECK(mentions(results.error(0), "k is 0"));
  CHECK(mentions(results.error(1), "NaN"));
  CHECK(mentions(results.error(2), "row 10,"));
  CHECK(mentions(results.error(3), "row 11,"));
  CHECK(results.hits(4).size() == 10);

  const auto refusal = [&](std::size_t queries, const SearchOptions& options) {
    return message_of(ErrorKind::kUsage,
                      [&] { searcher.search(job.queries.first(queries), job.rules, options, results); });
  };
  CHECK(mentions(refusal(4, {}), "rules for 5"));
  CHECK(mentions(refusal(5, {.bounds = {0, NAN}}), "NaN"));
  CHECK(mentions(refusal(5, {.groups = std::make_shared<const std::vector<std::uint32_t>>(9)}),
                 "groups for 9"));
}

TEST_CASE("every score is blank outside the rules") {
  Job job = random_job(Metric::kL2, 2, 300);
  job.options = {Metric::kL2, kAllRows, {Rows{140, 141}, 300}, {131, 290}, job.between(0, 20, 200)};
  job.own(1) = {
      .min_score = 0, .excluded_rows = {150}, .only_rows = {{5, 140, 150, 151, 152, 153, 154, 155}}};
  for_each_searcher(corpus_of(job.rows), [&](Searcher& searcher) {
    std::vector<float> scores(600);
    searcher.score_all(job.queries.values, job.rules, job.options, scores);
    for (std::size_t query = 0; query < 2; ++query) {
      const Hits found = oracle::best(Metric::kL2, std::span{scores}.subspan(query * 300, 300), kAllRows);
      CHECK(difference(found, job.expected(query).hits) == "");
    }
  });
}

TEST_CASE("random rules together") {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    check(job_with_random_rules(seed, 500, 6));
  }
}

TEST_SUITE("large") {
  TEST_CASE("random rules together, for many queries") {
    for (std::uint64_t seed = 100; seed < 108; ++seed) {
      CAPTURE(seed);
      check(job_with_random_rules(seed, 1500, 40));
    }
  }

  TEST_CASE("one group holds the best 6,000 rows") {
    Job job = random_job(Metric::kCosine, 2, 20'000);
    Rows giant = job.best_rows(0, 6000);
    std::ranges::sort(giant);
    job.group_by([&](std::uint64_t row) { return std::ranges::binary_search(giant, row) ? 0 : 1 + row / 4; });
    REQUIRE(job.expected(0).hits.size() == 10);
    check(job, {});
  }
}

}  // namespace
}  // namespace conformance
