// Head sketches and guessed floors. Both may abandon a query and search it again, which no result shows, so
// these tests also look at which scan ran and at how many rows were rescored.
#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "conformance/trial.h"
#include "conformance/variants.h"
#include "support/oracle.h"

namespace conformance {
namespace {

using fixture::structured_rows;

void for_each_device(const std::function<void(const std::string& device)>& test) {
  std::set<std::string> devices;
  for (const Variant& variant : variants()) devices.insert(variant.device);
  for (const std::string& device : devices) {
    INFO(device);
    test(device);
  }
}

void check_hits(Searcher& searcher, const Matrix& rows, const Matrix& queries, Metric metric,
                std::uint64_t k) {
  const std::vector<Hits> lists = search(searcher, queries.values, {.metric = metric, .k = k});
  for (std::size_t query = 0; query < queries.rows(); ++query) {
    INFO("query ", query);
    REQUIRE(difference(lists[query],
                       oracle::best(metric, oracle::scores(metric, queries.row(query), rows), k)) == "");
  }
}

TEST_CASE("a head rules out most rows that have structure, for any type of row and size of batch") {
  const Matrix rows = structured_rows(2000, 100, 1);
  for_each_device([&](const std::string& device) {
    for (const DType dtype : {DType::kF16, DType::kF32}) {
      Searcher searcher{corpus_of(rows, {{dtype}}),
                        {.device = device, .schedule = dtype == DType::kF16 ? "head=64" : "head=32"}};
      for (std::size_t count = 1; const Metric metric : kMainMetrics) {
        const std::uint64_t before = searcher.stats().rows_rescored;
        check_hits(searcher, rows, structured_rows(count, 100, 2), metric, 3);
        CHECK(mentions(searcher.stats().kernel, dtype == DType::kF16 ? "head64" : "head32"));
        CHECK(searcher.stats().rows_rescored - before < count * rows.rows() / 8);
        count *= 17;
      }
    }
  });
}

TEST_CASE("queries that are unlike the rows are abandoned, and get the right hits without the head") {
  const Matrix rows = structured_rows(3000, 256, 1);
  Matrix queries = random_rows(5, 256, 2);
  queries.append(structured_rows(2, 256, 3));
  queries.append(random_rows(3, 256, 4));
  for_each_device([&](const std::string& device) {
    Searcher searcher{
        corpus_of(rows),
        {.device = device, .schedule = device == "cpu" ? "head=32" : "head=32,candidate_slots=512"}};
    check_hits(searcher, rows, queries, Metric::kCosine, 3);
    CHECK(!mentions(searcher.stats().kernel, "head"));
    CHECK(searcher.stats().rows_rescored < queries.rows() * rows.rows() / 2);
  });
}

TEST_CASE("rows of very different lengths, some excluded, through every head" *
          doctest::test_suite("large")) {
  Trial trial{structured_rows(5000, 800, 1), structured_rows(300, 800, 2)};
  for (std::size_t row = 0; row < trial.rows.rows(); ++row) {
    for (float& value : trial.rows.row(row)) value *= static_cast<float>(1 << row % 5);
  }
  for_each_device([&](const std::string& device) {
    for (const std::string length : {"128", "192", "256", "384", "512"}) {
      Searcher searcher{corpus_of(trial.rows), {.device = device, .schedule = "head=" + length}};
      Searcher plain{corpus_of(trial.rows), {.device = "cpu", .sketch = hrxdb::Sketch::kNone}};
      for (const Metric metric : kAllMetrics) {
        const hrxdb::SearchOptions options{.metric = metric, .excluded = {{{0, 4, 129, 4999}}, 5000}};
        const std::vector<Hits> found = search(searcher, trial.queries.values, options);
        const std::vector<Hits> expected = search(plain, trial.queries.values, options);
        for (std::size_t query = 0; query < found.size(); ++query)
          REQUIRE(difference(found[query], expected[query]) == "");
      }
    }
  });
}

TEST_CASE("a GPU's guess of a deep list's floor saves exact scores, and a wrong guess changes no hit") {
  constexpr std::uint64_t kDepth = 400;
  Matrix rows = random_rows(12'000, 8, 1);
  Matrix queries = random_rows(64, 8, 2);
  for (std::size_t query = 0; query < queries.rows(); ++query) queries.row(query)[0] = query == 0 ? 8 : -2;
  // The first round scans the first tile, which here is full of the first query's very best rows.
  for (std::size_t row = 0; row < 128; ++row) {
    for (std::size_t i = 0; i < rows.dims; ++i)
      rows.row(row)[i] = fixture::representable(queries.row(0)[i] + rows.row(row)[i] / 16, DType::kF16);
  }
  Matrix misled = queries;
  for (std::size_t query = 1; query < misled.rows(); ++query)
    std::ranges::copy(queries.row(0), misled.row(query).begin());
  for_each_device([&](const std::string& device) {
    if (device == "cpu") return;
    Searcher searcher{corpus_of(rows), {.device = device, .schedule = "first_rows=128,growth=4"}};
    check_hits(searcher, rows, queries, Metric::kCosine, kDepth);
    const std::uint64_t rescored = searcher.stats().rows_rescored;
    CHECK(rescored < 3 * kDepth * queries.rows());
    // That the first query's guess is wrong shows in the cost of a batch of nothing else.
    check_hits(searcher, rows, misled, Metric::kCosine, kDepth);
    CHECK(searcher.stats().rows_rescored - rescored > 3 * kDepth * queries.rows());
  });
}

}  // namespace
}  // namespace conformance
