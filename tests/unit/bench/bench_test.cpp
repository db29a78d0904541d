#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "bench/check.h"
#include "bench/generator.h"
#include "bench/report.h"
#include "bench/timing.h"
#include "sweep/winner.h"

namespace hrxdb::bench {
namespace {

std::vector<float> values_of(const Corpus& corpus) {
  std::vector<std::uint64_t> rows(corpus.rows());
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<float> values(rows.size() * corpus.dims());
  corpus.gather(rows, values);
  return values;
}

Corpus view(const std::vector<float>& values, std::uint32_t dims) {
  return Corpus::from_memory(values.data(), DType::kF32, values.size() / dims, dims);
}

TEST_CASE("generated rows are Gaussian and of about unit length") {
  Parallel parallel;
  constexpr std::uint32_t kDims = 101;
  const std::vector<float> values = values_of(GeneratedCorpora{{.seed = 1}}.get(10'000, kDims, parallel));
  const auto mean = [&](auto term) {
    double sum = 0;
    for (std::size_t i = kDims; i < values.size(); ++i) sum += term(i);
    return sum / static_cast<double>(values.size() - kDims);
  };
  const auto z = [&](std::size_t i) { return values[i] * std::sqrt(double{kDims}); };
  CHECK(std::abs(mean(z)) < 0.005);
  CHECK(std::abs(mean([&](std::size_t i) { return std::pow(z(i), 2); }) - 1) < 0.007);
  CHECK(std::abs(mean([&](std::size_t i) { return std::pow(z(i), 4); }) - 3) < 0.05);
  CHECK(std::abs(mean([&](std::size_t i) { return z(i) * z(i - 1); })) < 0.005);
  CHECK(std::abs(mean([&](std::size_t i) { return z(i) * z(i - kDims); })) < 0.005);
}

TEST_CASE("generated values depend on the seed and the stream, and not on threads or the row count") {
  Parallel one{1};
  Parallel three{3};
  constexpr std::uint32_t kDims = 4099;  // Makes several slices of these rows.
  const std::vector<float> rows = values_of(GeneratedCorpora{{.seed = 7}}.get(2100, kDims, one));
  GeneratedCorpora again{{.seed = 7}};
  CHECK((values_of(again.get(2100, kDims, three)) == rows));

  const std::vector<float> start{rows.begin(), rows.begin() + 2 * kDims};
  CHECK((values_of(again.get(2, kDims, one)) == start));
  CHECK((values_of(GeneratedCorpora{{.seed = 7}}.get(2, kDims, one)) == start));
  CHECK((values_of(GeneratedCorpora{{.seed = 8}}.get(2, kDims, one)) != start));
  CHECK((QueryGenerator::gaussian({.seed = 7}, kDims).first(2, one) != start));
}

TEST_CASE("vectors like a file's depend neither on threads nor on those made beside them") {
  Parallel one{1};
  Parallel three{3};
  constexpr std::uint32_t kDims = 43;
  constexpr std::uint64_t kRows = 100'000;  // Two slices.
  const Corpus sample = GeneratedCorpora{{.seed = 3}}.get(600, kDims, one);
  const Distribution like{7, std::make_shared<Moments>(sample, one)};
  const Distribution again{7, std::make_shared<Moments>(sample, three)};
  CHECK((values_of(GeneratedCorpora{like}.get(kRows, kDims, one)) ==
         values_of(GeneratedCorpora{again}.get(kRows, kDims, three))));

  const GaussianVectors vectors{like, RandomStream::kRows, kDims};
  std::vector<std::uint16_t> together(std::size_t{9} * kDims);
  std::vector<std::uint16_t> alone(together.size());
  vectors.write(0, 9, together.data());
  for (std::size_t i = 0; i < 9; ++i) vectors.write(i, 1, &alone[i * kDims]);
  CHECK((alone == together));
}

TEST_CASE("the query that rows are arranged against leads every batch") {
  Parallel parallel;
  const std::vector<float> queries{10, 11, 12, 13, 14, 15, 16};
  const auto source = QueryGenerator::rows_in_order(view(queries, 1), "");
  CHECK((source.with_first_in_each(3).first(7, parallel) == std::vector<float>{10, 11, 12, 10, 14, 15, 10}));
  CHECK((source.with_first_in_each(1).first(2, parallel) == std::vector<float>{10, 10}));
}

TEST_CASE("the best median wins a sweep, and fewer registers break ties within 1%") {
  const auto point = [](Samples search, unsigned registers, std::uint64_t wrong_queries = 0) {
    return Measurement{.timings = {.search = std::move(search),
                                   .resources = backend::KernelResources{registers},
                                   .against_reference = {.queries = 1, .wrong_queries = wrong_queries}}};
  };
  const auto winner_of = [](std::vector<Measurement> field) {
    const Measurement* winner = sweep::pick_winner(field);
    return winner != nullptr ? winner - field.data() : -1;
  };
  CHECK(winner_of({point({1, 101, 101}, 64), point({100, 100, 900}, 64)}) == 1);
  CHECK(winner_of({point({100}, 64), point({100.9}, 40), point({101.1}, 32)}) == 1);
  CHECK(winner_of({point({50}, 32, 1), point({100}, 64)}) == 1);
  CHECK(winner_of({point({50}, 32, 1)}) == -1);
}

TEST_CASE("the reference ranks by each metric, and passes over rows that cannot match") {
  Parallel parallel;
  const std::vector<float> rows{3, 4, 0, 0, -1, 0, 6, 8, NAN, 1, 5, 0};
  const std::vector<float> query{1, 0};
  const auto search = [&](Metric metric, std::uint64_t k) {
    const std::array<std::uint64_t, 1> last_row{5};
    return reference_search(view(rows, 2), query, {metric, k, RowSet{last_row, 6}}, parallel).at(0);
  };
  CHECK(search(Metric::kCosine, kAllRows) == HitList{{0, 0.6F}, {3, 0.6F}, {2, -1}});
  CHECK(search(Metric::kCosineDistance, 1) == HitList{{0, 0.4F}});
  CHECK(search(Metric::kInnerProduct, 3) == HitList{{3, 6}, {0, 3}, {1, 0}});
  CHECK(search(Metric::kL2Squared, 9) == HitList{{1, 1}, {2, 4}, {0, 20}, {3, 89}});
  CHECK(search(Metric::kL2, 2) == HitList{{1, 1}, {2, 2}});
}

TEST_CASE("the reference sums in the defined order") {
  Parallel parallel;
  const std::vector<float> ones(33, 1);
  // The large values cancel before they meet the 1 only if element 32 joins element 0, and 17 joins 1.
  std::vector<float> row(33);
  row[0] = row[1] = 0x1p60F;
  row[32] = row[17] = -0x1p60F;
  row[9] = row[16] = 1;
  CHECK(reference_search(view(row, 33), ones, {Metric::kInnerProduct}, parallel).at(0) == HitList{{0, 2}});
}

TEST_CASE("a verdict notices any difference") {
  const HitList expected{{4, 0.5F}, {9, 0}};
  Verdict verdict;
  verdict.compare(0, expected, expected);
  CHECK(verdict.wrong_queries == 0);
  verdict.compare(1, HitList{{4, 0.5F}}, expected);
  verdict.compare(2, HitList{{4, 0.5F}, {8, 0}}, expected);
  verdict.compare(3, HitList{{4, std::nextafter(0.5F, 1.0F)}, {9, 0}}, expected);
  verdict.compare(4, HitList{{4, 0.5F}, {9, -0.0F}}, expected);
  verdict.compare(5, HitList{{4, 0.5F}, {9, 0}, {10, 0}}, expected);
  CHECK(verdict.wrong_queries == 5);
  CHECK(verdict.first_difference == "query 1 has no hit at rank 2, but should have row 9 with score 0");
}

TEST_CASE("wrong answers from the timed searcher fail the check and the tool") {
  Parallel parallel;
  const Corpus corpus = GeneratedCorpora{{.seed = 1}}.get(500, 16, parallel);
  const Trial trial{
      {.batch = 5, .warmups = 1, .samples = 4}, corpus, QueryGenerator::gaussian({.seed = 1}, 16)};
  const AnswerKey key{trial, 6, parallel};

  Measurement measurement;
  const auto exit_status = [&](const Corpus& searched) {
    Searcher searcher{searched, {.device = "cpu"}};
    measurement.timings = time_trial(trial, searcher, key, 2, parallel);
    cli::Tool tool{"bench-test", ""};
    std::string name = "bench-test";
    std::array arguments{name.data()};
    return tool.run(1, arguments.data(), [&] { publish(tool, trial, measurement); });
  };

  CHECK(exit_status(corpus) == 0);
  CHECK(measurement.timings.against_reference.queries == 6);
  CHECK(exit_status(GeneratedCorpora{{.seed = 2}}.get(500, 16, parallel)) == 1);
  CHECK(measurement.timings.against_reference.wrong_queries == 6);
  CHECK(report(trial, measurement).find(R"("wrong_queries":6,"passed":false)") != std::string::npos);
}

TEST_CASE("the effect of rounding counts lost hits, changed scores and overflow") {
  Parallel parallel;
  // In FP16 the first three rows tie, so the lowest wins, and the last does not fit.
  const std::vector<float> rows{1, 1 + 0x1p-13F, 1 + 0x1p-12F, -1e6F};
  const std::vector<float> query{1};
  const Trial trial{{.k = 2, .metric = Metric::kInnerProduct, .samples = 1},
                    view(rows, 1),
                    QueryGenerator::rows_in_order(view(query, 1), "one")};
  Searcher searcher{trial.corpus, {.device = "cpu"}};
  const RoundingEffect effect = measure_rounding(trial, searcher, {.device = "cpu"}, parallel);
  CHECK(effect.hits == 2);
  CHECK(effect.kept_hits == 1);
  CHECK(effect.same_lists == 0);
  CHECK(effect.largest_score_change == 0x1p-13);
  CHECK(effect.overflowing_rows == 1);
}

TEST_CASE("median and 95th percentile") {
  CHECK(median({3, 1, 2}) == 2);
  CHECK(median({4, 1, 3, 2}) == 2.5);
  CHECK(percentile_95({7}) == 7);
  Samples thirty(30);
  std::iota(thirty.rbegin(), thirty.rend(), 1);
  CHECK(percentile_95(thirty) == 29);
}

}  // namespace
}  // namespace hrxdb::bench
