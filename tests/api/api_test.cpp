// The public API as a program meets it: through hrxdb.h and the shared library, mistakes included.
#include <doctest/doctest.h>
#include <sys/resource.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <tuple>
#include <type_traits>

#include "api_fixture.h"
#include "hrxdb/hrxdb.h"

namespace hrxdb {
namespace {

namespace fs = std::filesystem;
using Floats = std::vector<float>;
using Rows = std::vector<std::uint64_t>;

// Row i is the one value i.
Corpus line_of(std::size_t rows) {
  const auto values = std::make_shared<Floats>(rows);
  std::iota(values->begin(), values->end(), 0);
  return Corpus::from_memory(values->data(), DType::kF32, rows, 1, values);
}

Rows nearest(Searcher& searcher, float query, SearchOptions options = {}) {
  options.metric = Metric::kL2;
  Results results;
  searcher.search({&query, 1}, options, results);
  Rows rows;
  for (const Hit& hit : results.hits(0)) rows.push_back(hit.row);
  return rows;
}

Rows members(const RowSet& set) {
  Rows rows;
  for (std::uint64_t row = 0; row < 256; ++row) {
    if (set.contains(row)) rows.push_back(row);
  }
  CHECK(set.count() == rows.size());
  return rows;
}

TEST_CASE_FIXTURE(InFolder, "ids, columns, conditions and groups") {
  std::ofstream{"docs.jsonl"} << R"({"id": "a", "vector": [1], "year": 2019, "lang": "en"})" << '\n'
                              << R"({"id": "b", "vector": [2], "year": 2021, "lang": "de"})" << '\n'
                              << R"({"id": "a", "vector": [3], "year": null, "lang": "en"})" << '\n';
  REQUIRE(std::system("'" HRXDB_INGEST "' docs.jsonl --keep year --keep lang -o docs.hrx >log 2>&1") == 0);
  const Corpus corpus = Corpus::open({"docs.hrx"});
  CHECK(corpus.id(1) == "b");
  CHECK(corpus.row_of("a") == 0);
  CHECK(corpus.rows_of("a") == Rows{0, 2});
  CHECK(column_names(corpus) == std::vector<std::string>{"year", "lang"});
  CHECK(columns_named(corpus, {"lang", "*"}).size() == 2);

  const Column year{corpus, "year"};
  CHECK(year.type() == ColumnType::kInteger);
  CHECK(year[1] == Value{std::int64_t{2021}});
  CHECK(year[2] == Value{});
  CHECK(refusal([&] { std::ignore = year[3]; }) == ErrorKind::kData);
  CHECK(refusal([&] { std::ignore = Column{corpus, "month"}; }) == ErrorKind::kUsage);
  CHECK(members(rows_passing(corpus, "year < 2020")) == Rows{0});
  CHECK(members(rows_failing(corpus, "year < 2020")) == Rows{1, 2});

  Searcher searcher{corpus};
  CHECK(nearest(searcher, 9, {.groups = Column{corpus, "lang"}.groups()}) == Rows{2, 1});
}

TEST_CASE("sets of rows combine") {
  static_assert(!std::is_constructible_v<RowSet, Rows>, "a list of rows must not pass for a bitmap");
  const RowSet few{Rows{130, 1, 1}, 131};
  CHECK(members(few | RowSet::from_bitmap({0b101})) == Rows{0, 1, 2, 130});
  CHECK(members(RowSet::from_bitmap({0b101}) | few) == Rows{0, 1, 2, 130});
  CHECK(members(RowSet{} | few | RowSet{}) == Rows{1, 130});
  CHECK(members(few.complement(4)) == Rows{0, 2, 3});
  for (const std::uint64_t rows : {0, 1, 64, 65, 200}) {
    CHECK(members(RowSet{}.complement(rows)).size() == rows);
  }

  Searcher searcher{line_of(200)};
  CHECK(nearest(searcher, 100, {.excluded = few.complement(200)}) == Rows{130, 1});
}

TEST_CASE("a searcher keeps the caller's memory alive, and no longer than itself") {
  auto values = std::make_shared<Floats>(Floats{5, 7});
  const std::weak_ptr watch = values;
  {
    Searcher first{Corpus::concatenate({Corpus::from_memory(values->data(), DType::kF32, 2, 1, values)})};
    values.reset();
    Searcher moved = std::move(first);
    CHECK(nearest(moved, 9, {.k = kAllRows}) == Rows{1, 0});
    CHECK(!watch.expired());
  }
  CHECK(watch.expired());
}

TEST_CASE_FIXTURE(InFolder, "a file may be replaced or removed while it is open") {
  std::ofstream{"rows.u8"} << "\1\2\3";
  const Corpus corpus = Corpus::open({"rows.u8"}, {.dims = 1});
  std::ofstream{"new.u8"} << "\3";
  fs::rename("new.u8", "rows.u8");
  Searcher searcher{corpus};
  CHECK(nearest(searcher, 3) == Rows{2, 1, 0});
  Searcher later{Corpus::open({"rows.u8"}, {.dims = 1})};
  fs::remove("rows.u8");
  CHECK(nearest(later, 3) == Rows{0});
}

TEST_CASE_FIXTURE(InFolder, "a corpus may have more files than the process may keep open") {
  for (int i = 0; i < 100; ++i) std::ofstream{std::to_string(i) + ".u8"} << static_cast<char>(i);
  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit low{64, usual.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &low);
  std::optional<Searcher> searcher;
  CHECK_NOTHROW(searcher.emplace(Corpus::open({"."}, {.dims = 1})));
  ::setrlimit(RLIMIT_NOFILE, &usual);
  REQUIRE(searcher);
  CHECK(nearest(*searcher, 255, {.k = 2}) == Rows{99, 98});
}

TEST_CASE("no rows, no queries, and ranges past the end") {
  Searcher empty{line_of(0)};
  empty.reserve(10, kAllRows);
  CHECK(nearest(empty, 1, {.k = kAllRows}).empty());
  CHECK(empty.preferred_batch(kAllRows) > 0);

  Searcher past{line_of(3), RowRange{7, 9}};
  CHECK(nearest(past, 1).empty());
  Floats scores(3);
  past.score_all(Floats{1}, {}, scores);
  CHECK(std::isnan(scores[0]));
  past.gather(Rows{2, 1, 0}, scores);
  CHECK(scores == Floats{2, 1, 0});

  Results results;
  past.search({}, {}, results);
  CHECK(results.size() == 0);
}

TEST_CASE("wrong sizes are usage errors") {
  Searcher searcher{line_of(3)};
  Results results;
  Floats two(2, 1);
  const std::vector<std::function<void()>> mistakes{
      [&] { std::ignore = results.hits(0); },
      [&] { std::ignore = results.error(0); },
      [&] { std::ignore = results.scored(0); },
      [&] { searcher.search(two, std::vector<QueryRules>(1), {}, results); },
      [&] { searcher.search(two, {.groups = std::make_shared<std::vector<std::uint32_t>>(2)}, results); },
      [&] { searcher.search_in_pages(two, {}, {}, nullptr); },
      [&] { searcher.gather(Rows{1}, two); },
      [&] { set_effort(searcher, {}); },
      [&] { Corpus::from_memory(two.data(), DType::kF32, 2, 0); },
      [&] { Corpus::from_memory(nullptr, DType::kF32, 2, 1); },
      [&] { Corpus::concatenate({}); },
  };
  for (std::size_t i = 0; i < mistakes.size(); ++i) {
    CAPTURE(i);
    CHECK(refusal(mistakes[i]) == ErrorKind::kUsage);
  }
  CHECK(nearest(searcher, 2) == Rows{2, 1, 0});
}

TEST_CASE("a searcher refuses a second call while it is in one, and outlives a handler that throws") {
  Searcher searcher{line_of(3)};
  const auto search = [&] { return refusal([&] { nearest(searcher, 0); }); };
  const auto handler = [&](const Results& page) {
    CHECK(search() == ErrorKind::kUsage);
    CHECK(std::async(std::launch::async, search).get() == ErrorKind::kUsage);
    CHECK(page.hits(0).size() == 3);
    throw std::logic_error{"enough"};
  };
  CHECK_THROWS_AS(searcher.search_in_pages(Floats{1}, {}, {.metric = Metric::kL2}, handler),
                  std::logic_error);
  CHECK(nearest(searcher, 2) == Rows{2, 1, 0});
}

TEST_CASE("any number of threads may be asked for") {
  Searcher searcher{line_of(3), {.threads = UINT_MAX}};
  Results results;
  searcher.search(Floats{2}, std::vector<QueryRules>{{.excluded_rows = {2}}}, {.metric = Metric::kL2},
                  results);
  CHECK(results.hits(0).front() == Hit{1, 1});
}

TEST_CASE_FIXTURE(InFolder, "an index reports its progress one call at a time, and serves only its corpus") {
  const Corpus corpus = line_of(4096);
  std::atomic<int> callers = 0;
  std::atomic<std::size_t> done = 0;
  const auto on_rows = [&](std::size_t rows) {
    CHECK(++callers == 1);
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    done += rows;
    --callers;
  };
  Index::build(corpus, "i.hrxi", {.metric = Metric::kL2, .lists = 4, .on_rows = on_rows}, {.threads = 4});
  CHECK(done == corpus.rows());

  const Index index = Index::open("i.hrxi");
  CHECK((index.type() == IndexType::kIvfFlat && index.metric() == Metric::kL2));
  Searcher searcher = index.searcher(corpus);
  set_effort(searcher, {.probes = UINT32_MAX, .rerank = kAllRows});
  CHECK(nearest(searcher, 77, {.k = 3}) == Rows{77, 76, 78});
  CHECK(refusal([&] { std::ignore = index.searcher(line_of(4095)); }) == ErrorKind::kData);
}

TEST_CASE_FIXTURE(InFolder, "every type of index reports all its rows, and none replaces its corpus") {
  std::ofstream{"rows.json"} << "[[1,0],[0,1],[1,1]]";
  const Corpus corpus = Corpus::open({"rows.json"});
  for (const IndexType type : {IndexType::kIvfPq, IndexType::kIvfFlat, IndexType::kBinary}) {
    std::size_t done = 0;
    Index::build(corpus, "i.hrxi", {.type = type, .on_rows = [&](std::size_t rows) { done += rows; }});
    CHECK(done == 3);
    CHECK_NOTHROW(Index::open("i.hrxi").verify_corpus(corpus));
    CHECK(refusal([&] { Index::build(corpus, "./rows.json", {.type = type}); }) == ErrorKind::kUsage);
  }
}

TEST_CASE("every score is given whatever k is, and rows whose size would wrap around are refused") {
  Floats scores(2);
  Searcher{line_of(2)}.score_all(Floats{3}, {.metric = Metric::kL2, .k = 0}, scores);
  CHECK(scores == Floats{3, 2});
  CHECK(refusal([&] { Corpus::from_memory(scores.data(), DType::kF64, 1ULL << 61, 8); }) ==
        ErrorKind::kUsage);
}

TEST_CASE("the installation describes itself") {
  CHECK(!version().empty());
  CHECK(installed_backends().front() == "cpu");
  CHECK(list_devices().front().problem.empty());
}

}  // namespace
}  // namespace hrxdb
