// GpuSearcher, with its results and its set of excluded rows.
#include <cmath>
#include <numeric>

#include "conformance/gpu_fixture.h"

namespace conformance {
namespace {

using hrxdb::GpuRowSet;
using hrxdb::GpuSearcherOptions;
using hrxdb::GpuStatus;

Matrix slice(const Matrix& rows, std::size_t begin, std::size_t end) {
  const std::span values = rows.first(end).subspan(begin * rows.dims);
  return {rows.dims, {values.begin(), values.end()}};
}

std::vector<std::uint64_t> words_of(const std::vector<std::uint64_t>& rows, std::size_t count) {
  std::vector<std::uint64_t> words(count);
  for (const std::uint64_t row : rows) words[row / 64] |= std::uint64_t{1} << row % 64;
  return words;
}

TEST_CASE("queries on the GPU get the oracle's hits, under every rule") {
  const Matrix rows = random_rows(300, 37, 1);
  const Matrix queries = random_rows(6, 37, 2, DType::kF32);
  const hrxdb::RowSet some{std::vector<std::uint64_t>{0, 5, 63, 64, 130, 299}, 300};
  for_each_gpu_variant([&](const Gpu& gpu, const GpuSearcherOptions& options) {
    GpuSearcher searcher{GpuCorpus::load(gpu, corpus_of(rows)), options};
    for (const Metric metric : kAllMetrics) check_gpu_search(searcher, queries, rows, {metric, 7});
    const Matrix one = slice(queries, 0, 1);
    check_gpu_search(searcher, one, rows, {.k = hrxdb::kAllRows, .excluded = some});
    check_gpu_search(searcher, one, rows, {.k = hrxdb::kAllRows});
    check_gpu_search(searcher, queries, rows, {.k = 50, .rows = {129, 170}});
    check_gpu_search(searcher, queries, rows, {.rows = {400, 500}});
    check_gpu_search(searcher, queries, rows, {.k = 40, .bounds = {0.2F, 0.4F}});
    check_gpu_search(searcher, {37}, rows, {});
  });
}

TEST_CASE("ties go to the lower row across loaded and adopted segments") {
  Matrix rows = random_rows(400, 12, 3);
  for (std::size_t row = 0; row < 400; row += 9) rows.set_row(row, rows.row(1));
  const Matrix queries = slice(rows, 0, 5);
  const hrxdb::RowSet some{std::vector<std::uint64_t>{1, 135, 144, 396}, 400};
  for_each_gpu_variant([&](const Gpu& gpu, const GpuSearcherOptions& options) {
    const std::vector parts{adopted(gpu, slice(rows, 0, 131)),
                            GpuCorpus::load(gpu, corpus_of(slice(rows, 131, 134), {{DType::kF32}})),
                            adopted(gpu, {12}), adopted(gpu, slice(rows, 134, 400))};
    GpuSearcher searcher{GpuCorpus::concatenate(parts), options};
    for (const Metric metric : kMainMetrics) check_gpu_search(searcher, queries, rows, {metric, 20, some});
    check_gpu_search(searcher, slice(rows, 1, 2), rows, {.k = 1000});
    check_gpu_search(searcher, queries, rows, {.rows = {132, 140}});
  });
}

TEST_CASE("queries may have any type, stride and magnitude") {
  const Matrix rows = random_rows(150, 21, 4);
  Matrix extreme = random_rows(4, 21, 5);
  for (float& value : extreme.row(0)) value *= 0x1p124F;
  for (float& value : extreme.row(1)) value *= 0x1p-140F;
  extreme.row(2)[20] = 3e38F;
  for_each_gpu_variant([&](const Gpu& gpu, const GpuSearcherOptions& options) {
    GpuSearcher searcher{GpuCorpus::load(gpu, corpus_of(rows)), options};
    GpuResults results{gpu};
    for (const DType dtype : {DType::kF16, DType::kBF16, DType::kF32, DType::kF64, DType::kU8, DType::kI8}) {
      const Matrix queries =
          dtype == DType::kF32 ? extreme : random_rows(2, 21, 6, dtype == DType::kF64 ? DType::kF32 : dtype);
      const MatrixOnGpu sent{gpu, queries, dtype, 3, hrxdb::value_bytes(dtype) == 1 ? 100 : NAN};
      searcher.search(sent.matrix, {}, results, nullptr);
      check_hits(gpu, results, queries, rows, {});
    }
  });
}

TEST_CASE("a bad query on the GPU gets a status, and leaves the others alone") {
  const Matrix rows{2, {1, 1, 3e38F, 3e38F, 2, 2}};
  const Matrix queries{2, {NAN, 1, 0.25F, 0.25F, 0, 0, 1, 1, 1, -INFINITY}};
  for_each_gpu([&](const Gpu& gpu) {
    GpuSearcher searcher{GpuCorpus::load(gpu, corpus_of(rows, {{DType::kF32}}))};
    const MatrixOnGpu sent{gpu, queries};
    GpuResults results{gpu};
    using enum GpuStatus;
    searcher.search(sent.matrix, {}, results, nullptr);
    check_hits(gpu, results, queries, rows, {});
    CHECK(fetch(gpu, results.hits().statuses, 5) == std::vector{kNotFinite, kOk, kZero, kOk, kNotFinite});

    searcher.search(sent.matrix, {.metric = Metric::kInnerProduct}, results, nullptr);
    CHECK(fetch(gpu, results.hits().statuses, 5) == std::vector{kNotFinite, kOk, kOk, kOverflow, kNotFinite});
    CHECK(fetch(gpu, results.hits().counts, 5) == std::vector<std::uint64_t>{0, 3, 3, 0, 0});
    CHECK(std::isnan(fetch(gpu, results.hits().scores, 15)[9]));
  });
}

TEST_CASE("packed bits are searched on the GPU, and a corpus may be empty") {
  const Matrix rows = random_rows(200, 9, 7, DType::kU8);
  const Matrix queries = random_rows(5, 9, 8, DType::kU8);
  for_each_gpu([&](const Gpu& gpu) {
    const Corpus corpus = corpus_of(rows, {{DType::kU8}});
    GpuSearcher bits{GpuCorpus::load_bits(gpu, corpus)};
    bits.reserve(5, 30);
    check_gpu_search(bits, queries, rows, {Metric::kHamming, 30});
    GpuSearcher numbers{GpuCorpus::load(gpu, corpus)};
    check_gpu_search(numbers, queries, rows, {Metric::kL2});

    GpuSearcher empty{GpuCorpus::load(gpu, corpus_of({9}))};
    empty.reserve(5, 10);
    check_gpu_search(empty, queries, {9}, {});
  });
}

TEST_CASE("once reserved, a walk neither allocates nor waits") {
  const Matrix rows = random_rows(260, 16, 9);
  std::vector<std::uint64_t> path{7};
  while (path.size() < 6) {
    path.push_back(oracle::best(Metric::kCosine,
                                oracle::scores(Metric::kCosine, rows.row(path.back()), rows, path), 1)[0]
                       .row);
  }
  for_each_gpu_variant([&](const Gpu& gpu, const GpuSearcherOptions& options) {
    const GpuCorpus corpus =
        GpuCorpus::concatenate({adopted(gpu, slice(rows, 0, 60)), adopted(gpu, slice(rows, 60, 260))});
    GpuSearcher searcher{corpus, options};
    searcher.reserve(7, 12);
    GpuResults results{gpu, 7, 12};
    GpuRowSet visited{gpu, 260};
    const MatrixOnGpu batch{gpu, slice(rows, 0, 7)};
    const MatrixOnGpu query{gpu, slice(rows, 7, 8)};
    {
      const Undisturbed undisturbed{gpu};
      for (const std::uint64_t count : {7, 5, 3}) {
        searcher.search({batch.matrix.values, DType::kF32, count, 16}, {Metric::kL2, count + 5}, results,
                        nullptr);
      }
      visited.add(std::span{path}.first(1), nullptr);
      for (std::size_t step = 1; step < path.size(); ++step) {
        searcher.search(query.matrix, {.k = 1, .excluded = &visited}, results, nullptr);
        visited.add(results, nullptr);
        corpus.gather({results.hits().rows, 1, query.bytes.data()}, nullptr);
      }
    }
    CHECK(fetch(gpu, results.hits().rows, 1)[0] == path.back());
    CHECK(fetch(gpu, visited.words(), 5) == words_of(path, 5));
  });
}

TEST_CASE("a set on the GPU takes rows from the host") {
  std::vector<std::uint64_t> many(700);
  std::iota(many.begin(), many.end(), 100);
  for_each_gpu([&](const Gpu& gpu) {
    GpuRowSet set{gpu, 1000};
    const auto holds = [&](const std::vector<std::uint64_t>& rows) {
      return fetch(gpu, set.words(), 16) == words_of(rows, 16);
    };
    CHECK(holds({}));
    set.add(many, nullptr);
    CHECK(holds(many));
    set.remove(std::span{many}.subspan(2), nullptr);
    CHECK(holds({100, 101}));
    set.assign(hrxdb::RowSet::from_bitmap({8}), nullptr);
    CHECK(holds({3}));
    set.clear(nullptr);
    CHECK(holds({}));
    CHECK(mentions(message_of(ErrorKind::kData, [&] { set.add(std::vector<std::uint64_t>{1000}, nullptr); }),
                   "row 1000"));
  });
}

TEST_CASE("a search on the GPU refuses arguments that do not fit") {
  CHECK(mentions(message_of(ErrorKind::kUsage, [] { static_cast<void>(Gpu{"cpu"}); }), "cuda[:N]"));
  for_each_gpu([&](const Gpu& gpu) {
    GpuSearcher searcher{adopted(gpu, random_rows(5, 8, 10))};
    const OnGpu<float> values{gpu, 64};
    GpuResults results{gpu};
    const auto refusal = [&](const GpuMatrix& queries, const hrxdb::GpuSearchOptions& options = {}) {
      return message_of(ErrorKind::kUsage, [&] { searcher.search(queries, options, results, nullptr); });
    };
    const GpuMatrix good{values.data(), DType::kF32, 2, 8};
    CHECK(mentions(refusal({values.data(), DType::kF32, 2, 7}), "has 7 values"));
    CHECK(mentions(refusal({values.data(), DType::kF32, 2, 8, 28}), "28 bytes"));
    CHECK(mentions(refusal({values.data(), DType::kF32, 2, 8, 34}), "34 bytes"));
    CHECK(mentions(refusal({values.data() + 1, DType::kF64, 2, 8}), "multiple of 8"));
    CHECK(mentions(refusal({nullptr, DType::kF32, 2, 8}), "address"));
    CHECK(mentions(refusal(good, {.k = 0}), "k is 0"));
    CHECK(mentions(refusal(good, {.bounds = {NAN}}), "NaN"));
    CHECK(mentions(refusal(good, {.metric = Metric::kHamming}), "holds numbers"));
  });
}

TEST_CASE("a size whose bytes would wrap around is refused") {
  const auto is_refused = [](auto call) { return mentions(message_of(ErrorKind::kUsage, call), "at most"); };
  CHECK(is_refused([] { hrxdb::GpuHashTable::capacity_for(hrxdb::kAllRows); }));
  CHECK(is_refused([] { hrxdb::GpuHashTable::bytes_for(hrxdb::kAllRows); }));
  for_each_gpu([&](const Gpu& gpu) {
    CHECK(is_refused([&] { static_cast<void>(GpuRowSet{gpu, hrxdb::kAllRows}); }));
    CHECK(is_refused([&] { static_cast<void>(GpuResults{gpu, INT32_MAX, INT32_MAX}); }));
  });
}

TEST_CASE("long lists, many queries and a small workspace on the GPU" * doctest::test_suite("large")) {
  const Matrix rows = random_rows(30'000, 48, 11);
  const Matrix queries = random_rows(700, 48, 12);
  for_each_gpu([&](const Gpu& gpu) {
    const GpuCorpus corpus =
        GpuCorpus::concatenate({adopted(gpu, slice(rows, 0, 3000)), adopted(gpu, slice(rows, 3000, 30'000))});
    GpuSearcher searcher{corpus, {.workspace_bytes = 8 << 20}};
    searcher.reserve(700, 10);
    check_gpu_search(searcher, queries, rows, {});
    check_gpu_search(searcher, slice(queries, 0, 2), rows, {Metric::kL2, 20'000});
  });
}

}  // namespace
}  // namespace conformance
