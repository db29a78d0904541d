// The binary index: its tiers follow their definition, and the steps after them lose nothing.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "conformance/trial.h"
#include "search/device.h"

namespace conformance {
namespace {

using hrxdb::Index;
using hrxdb::IndexOptions;
using hrxdb::SearchOptions;

Index index_of(const Corpus& corpus, IndexOptions options = {}) {
  const auto path =
      std::filesystem::temp_directory_path() / ("hrxdb-test-" + std::to_string(::getpid()) + ".hrxi");
  options.type = hrxdb::IndexType::kBinary;
  Index::build(corpus, path, options);
  Index index = Index::open(path);
  std::filesystem::remove(path);
  return index;
}

// As hrxdb(5) defines it.
float tiered_distance(std::span<const float> a, std::span<const float> b) {
  const auto all = static_cast<double>(8 * a.size());
  double distance = 0;
  for (std::size_t end = 8; end < 2 * a.size(); end *= 2) {
    const std::size_t bytes = std::min(end, a.size());
    const auto seen = static_cast<double>(8 * bytes);
    const double differing = oracle::score(Metric::kHamming, a.first(bytes), b.first(bytes));
    distance = std::max(
        distance, std::floor(differing * all / seen) - std::floor(std::sqrt(all * (all - seen) / seen)));
  }
  return static_cast<float>(distance);
}

TEST_CASE("binary index: tiers keep the rows of least tiered distance") {
  constexpr std::uint32_t kBytes = 40;
  constexpr std::uint64_t kHits = 150;
  Matrix codes = random_rows(700, kBytes, 1, DType::kU8);
  const Matrix queries = random_rows(5, kBytes, 2, DType::kU8);
  // These are near to query 0 in all, which their first tiers do not show.
  for (std::size_t row = 0; row < 400; ++row) {
    const std::size_t from = row % 2 == 0 ? 8 : 16;
    std::ranges::copy(queries.row(0).subspan(from), &codes.row(row)[from]);
  }
  const auto bytes = std::make_shared<std::string>(fixture::encode(codes.values, DType::kU8));
  const auto tier = [&](std::uint32_t begin, std::uint32_t end) {
    return hrxdb::RowBlock{reinterpret_cast<const std::byte*>(bytes->data()) + begin, codes.rows(),
                           end - begin, DType::kU8, kBytes};
  };
  hrxdb::backend::Source source{{tier(0, 8)}, codes.rows(), kBytes, bytes};
  source.later_tiers = {tier(8, 16), tier(16, 32), tier(32, 40)};

  for (const Variant& variant : variants()) {
    INFO(variant.name());
    const auto engine = hrxdb::find_devices(variant.device, 1)
                            .front()
                            .load(source, variant.options())
                            ->make_engine(variant.options());
    for (const std::size_t count : {1, 5}) {
      Hits hits(count * kHits);
      std::vector<std::uint64_t> counts(count);
      engine->search({queries.values.data(), count, Metric::kHamming, kHits}, {hits, counts});
      for (std::size_t query = 0; query < count; ++query) {
        std::vector<float> scores(codes.rows());
        for (std::size_t row = 0; row < codes.rows(); ++row) {
          scores[row] = tiered_distance(queries.row(query), codes.row(row));
        }
        const Hits expected = oracle::best(Metric::kHamming, scores, kHits);
        CHECK(difference(std::span{hits}.subspan(query * kHits, counts[query]), expected) == "");
      }
    }
  }
}

TEST_CASE("binary index: with every eligible row a candidate, the hits are exact") {
  for (const Metric metric : kMainMetrics) {
    Matrix rows = fixture::hostile_rows(150, 45, 1, DType::kF16);
    const Matrix queries = random_rows(6, 45, 2, DType::kF32);
    rows.fill_row(4, 0);
    rows.row(9)[1] = NAN;
    const Corpus corpus = corpus_of(rows, {.segment_rows = 70, .storage = Storage::kFile, .skip_bad = true});
    const std::vector<std::uint64_t> excluded{0, 77};
    const SearchOptions options{.metric = metric, .k = 7, .excluded = {excluded, rows.rows()}};
    const std::uint64_t eligible = metric == Metric::kCosine ? 146 : 147;
    Searcher searcher = index_of(corpus, {.metric = metric})
                            .searcher(corpus, {.rerank = eligible}, variants().front().options());

    const std::vector<Hits> found = search(searcher, queries.values, options);
    for (std::size_t query = 0; query < queries.rows(); ++query) {
      const Hits expected =
          oracle::best(metric, oracle::scores(metric, queries.row(query), rows, excluded), 7);
      CHECK(difference(found[query], expected) == "");
    }
    SearchOptions deep = options;
    deep.k = eligible;
    CHECK(search(searcher, queries.first(1), deep).front().size() == eligible);
  }
}

TEST_CASE("binary index: a near copy is found, and the hits are the same on any device and in any batch") {
  Matrix rows = random_rows(1500, 70, 1);
  Matrix queries = random_rows(6, 70, 2, DType::kF32);
  for (float& value : rows.values)
    value = fixture::representable(value + 3, DType::kF16);  // A shared direction.
  for (std::size_t i = 0; i < queries.values.size(); ++i)
    queries.values[i] = rows.values[i] + queries.values[i] / 2;
  const Corpus corpus = corpus_of(rows);
  const Index index = index_of(corpus, {.seed = 5, .code_bytes = 40});
  Searcher on_cpu = index.searcher(corpus, {.rerank = 12}, {.device = "cpu"});
  const std::vector<Hits> expected = search(on_cpu, queries.values, {});
  for (std::size_t query = 0; query < queries.rows(); ++query) {
    CHECK(expected[query].front().row == query);
    for (const Hit& hit : expected[query]) {
      CHECK(hit.score == oracle::score(Metric::kCosine, queries.row(query), rows.row(hit.row)));
    }
  }

  for (const Variant& variant : variants()) {
    INFO(variant.name());
    Searcher searcher = index.searcher(corpus, {.rerank = 12}, variant.options());
    CHECK(search(searcher, queries.values, {}) == expected);
    CHECK(search(searcher, queries.row(3), {}).front() == expected[3]);
  }
  Searcher other_seed =
      index_of(corpus, {.seed = 6, .code_bytes = 40}).searcher(corpus, {.rerank = 12}, {.device = "cpu"});
  CHECK(search(other_seed, queries.values, {}) != expected);
}

}  // namespace
}  // namespace conformance
