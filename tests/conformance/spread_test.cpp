// Rows that are spread over windows, devices or a copy give the same hits as rows that lie in one place.
#include <algorithm>
#include <numeric>
#include <set>

#include "conformance/trial.h"
#include "search/engines/engines.h"
#include "search/placement.h"
#include "search/searcher_impl.h"

namespace conformance {
namespace {

using hrxdb::DeviceOptions;
using hrxdb::RowRange;
using hrxdb::SearchOptions;
using hrxdb::Sketch;

constexpr std::uint32_t kDims = 256;
constexpr std::uint64_t kRows = 9001;

// Copies of one row lie all through the corpus, so that ties cross every cut.
// Every inner product is negative.
struct Case {
  explicit Case(const fixture::Layout& layout = {.segment_rows = 4000, .storage = Storage::kFile}) {
    for (float& value : rows.values) value = std::abs(value);
    for (float& value : queries.values) value = -std::abs(value);
    for (std::size_t row = 5; row < kRows; row += 333) rows.set_row(row, rows.row(3));
    for (std::size_t i = 0; i < kDims; ++i) queries.row(0)[i] = rows.row(3)[i];
    corpus = corpus_of(rows, layout);
  }

  // Under each kind of rule that an engine has. A searcher of some rows finds no others.
  void check(Searcher& searcher, RowRange loaded = {}) const {
    std::vector<std::uint64_t> thirds;
    for (std::uint64_t row = 0; row < kRows; row += 3) thirds.push_back(row);
    check(searcher, {.metric = Metric::kInnerProduct, .k = 20}, loaded);
    check(searcher, {.metric = Metric::kL2, .k = 12, .excluded = {thirds, kRows}, .rows = {1001, 7777}},
          loaded);
    check(searcher, {.k = 40, .bounds = {-0.61F, 0.99F}}, loaded);
  }

  void check(Searcher& searcher, const SearchOptions& options, RowRange loaded = {}) const {
    const std::vector<Hits> found = search(searcher, queries.values, options);
    SearchOptions narrowed = options;
    narrowed.rows = options.rows & loaded;
    for (std::size_t query = 0; query < queries.rows(); ++query) {
      CAPTURE(query);
      const Hits expected =
          oracle::hits(oracle::scores(options.metric, queries.row(query), rows), narrowed, {});
      CHECK(difference(found[query], expected) == "");
    }
  }

  Matrix rows = random_rows(kRows, kDims, 1);
  Matrix queries = random_rows(4, kDims, 2);
  Corpus corpus = corpus_of(constant(1, 1, 1));
};

std::set<std::string> devices() {
  std::set<std::string> names;
  for (const Variant& variant : variants()) names.insert(variant.device);
  return names;
}

std::uint64_t total_bytes(const Searcher& searcher) {
  std::uint64_t total = 0;
  for (const auto& [purpose, bytes] : searcher.stats().bytes) total += bytes;
  return total;
}

// What the refusal of a budget of one byte says is needed.
std::uint64_t least_budget(const Corpus& corpus, const std::string& device) {
  const std::string refusal =
      message_of(ErrorKind::kUsage, [&] { Searcher{corpus, {.device = device, .memory_bytes = 1}}; });
  return std::stoull(refusal.substr(refusal.rfind(' ')));
}

TEST_CASE("a corpus larger than the budget passes through in windows") {
  const Case trial;
  for (const std::string& device : devices()) {
    CAPTURE(device);
    const std::uint64_t budget = least_budget(trial.corpus, device);
    REQUIRE(budget < kRows * kDims * 2);
    message_of(ErrorKind::kUsage,
               [&] { Searcher{trial.corpus, {.device = device, .memory_bytes = budget - 1}}; });

    Searcher searcher{trial.corpus, {.device = device, .memory_bytes = budget, .sketch = Sketch::kNone}};
    trial.check(searcher);
    CHECK(total_bytes(searcher) <= budget);
    trial.check(searcher, {.k = 3000});

    std::vector<float> scores(kRows);
    searcher.score_all(trial.queries.first(1), {}, scores);
    CHECK(scores == oracle::scores(Metric::kCosine, trial.queries.row(0), trial.rows));
  }
}

TEST_CASE("a GPU that holds only a sketch gives the same hits") {
  const Case trial;
  for (const std::string& device : devices()) {
    if (device == "cpu") continue;
    for (const Sketch sketch : {Sketch::k4Bits, Sketch::k8Bits, Sketch::kAuto}) {
      CAPTURE(device);
      CAPTURE(static_cast<int>(sketch));
      const std::uint64_t budget = kRows * kDims * 2;
      Searcher searcher{trial.corpus, {.device = device, .memory_bytes = budget, .sketch = sketch}};
      trial.check(searcher);
      CHECK(searcher.stats().bytes["vectors"] == 0);
      CHECK(searcher.stats().bytes["sketch"] > 0);
      CHECK(total_bytes(searcher) <= budget);
    }
  }
}

TEST_CASE("a sketch alone copes with more equal rows than its lists hold") {
  Case trial;
  for (std::size_t row = 100; row < 3000; ++row) trial.rows.set_row(row, trial.rows.row(3));
  trial.corpus = corpus_of(trial.rows);
  for (const std::string& device : devices()) {
    if (device == "cpu") continue;
    for (const char* schedule : {"", "candidate_slots=512"}) {
      Searcher searcher{trial.corpus,
                        {.device = device,
                         .memory_bytes = kRows * kDims * 2,
                         .sketch = Sketch::k8Bits,
                         .schedule = schedule}};
      trial.check(searcher, {.k = 5});
    }
  }
}

TEST_CASE("several devices split the queries or the rows") {
  const Case trial{{.segment_rows = 4000, .storage = Storage::kIngested}};
  for (const std::string& device : devices()) {
    const std::string second = "," + device;
    for (const std::string& list : std::set{device + second, "cpu" + second}) {
      CAPTURE(list);
      Searcher replicated{trial.corpus, {.device = list}};
      trial.check(replicated, {.k = 30});
      CHECK(replicated.stats().bytes["vectors"] == 2 * kRows * kDims * 2);

      Searcher sharded{trial.corpus, {.device = list, .memory_bytes = kRows * kDims * 2 * 7 / 8}};
      trial.check(sharded);
      CHECK(sharded.stats().bytes["vectors"] == kRows * kDims * 2);
    }
  }
}

TEST_CASE("a searcher of some rows loads no others, and finds bad rows only among its own") {
  Case trial;
  trial.rows.fill_row(17, NAN);
  trial.corpus = corpus_of(trial.rows, {.storage = Storage::kFile});
  for (const std::string& device : devices()) {
    CAPTURE(device);
    Searcher searcher{trial.corpus, {3003, 5000}, {.device = device}};
    trial.check(searcher, RowRange{3003, 5000});
    CHECK(searcher.stats().bytes["vectors"] == 1997 * kDims * 2);

    Searcher beyond{trial.corpus, {kRows, kRows + 5}, {.device = device}};
    trial.check(beyond, {}, {0, 0});

    Searcher streamed{
        trial.corpus, {11, kRows}, {.device = device, .memory_bytes = least_budget(trial.corpus, device)}};
    CHECK(mentions(message_of(ErrorKind::kData,
                              [&] { search(streamed, trial.queries.first(1), {.rows = {8000, 8001}}); }),
                   "row 17 "));
  }
}

TEST_CASE("the few rows that a filter leaves are searched in a copy") {
  const Case trial{{.dtypes = {DType::kF16, DType::kF32}, .segment_rows = 2000}};
  std::vector<std::uint64_t> most(kRows);
  std::iota(most.begin(), most.end(), 0);
  std::erase_if(most, [](std::uint64_t row) { return row % 37 == 5; });
  const hrxdb::RowSet excluded{most, kRows};

  for (const std::string& name : devices()) {
    CAPTURE(name);
    hrxdb::Device device = hrxdb::find_devices(name, 0).front();
    device.speed = {0, 1, 1};  // So that any copy repays.
    const hrxdb::backend::Source source = hrxdb::source_of(trial.corpus);
    Searcher searcher = hrxdb::searcher_around(
        trial.corpus, {name, hrxdb::engines::within_budget(source, device, {source, device, {}}, {})}, {});
    trial.check(searcher, {.k = 15, .excluded = excluded});
    CHECK(searcher.stats().bytes["filter"] > 0);
    trial.check(searcher, {.metric = Metric::kL2, .k = 1000, .excluded = excluded, .rows = {43, 8000}});
    trial.check(searcher, {.k = 15});
  }
}

}  // namespace
}  // namespace conformance
