// The answers are the oracle's, whatever the shape of the job and however the rows are stored.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/trial.h"

namespace conformance {
namespace {

using fixture::hostile_rows;
using hrxdb::kAllRows;

const std::vector kStoredTypes{DType::kF16, DType::kBF16, DType::kF32, DType::kU8, DType::kI8};

Matrix random_queries(std::size_t count, std::uint32_t dims) {
  return random_rows(count, dims, 99, DType::kF32);
}

// Row i has a better score than row i - 1 against {1, 0, 0}, under every metric.
Matrix ascending_rows(std::size_t count) {
  Matrix rows = constant(count, 3, 1);
  for (std::size_t row = 0; row < count; ++row) {
    rows.row(row)[0] = static_cast<float>(row) / static_cast<float>(count);
  }
  return rows;
}

// With many ties, and too few rows to fill a list as long as the corpus.
Trial long_lists(std::size_t rows, std::size_t queries, std::vector<std::uint64_t> ks) {
  return {.rows = random_rows(rows, 2, 4, DType::kI8),
          .queries = random_queries(queries, 2),
          .layout = {.dtypes = {DType::kI8}},
          .metrics = {Metric::kL2},
          .ks = std::move(ks),
          .excluded = {0, 7, rows - 1}};
}

Trial random_trial(std::uint64_t seed, std::size_t max_rows, std::size_t max_queries,
                   std::uint32_t max_dims) {
  fixture::Random random{seed};
  const DType dtype = random.pick(kStoredTypes);
  const auto dims = static_cast<std::uint32_t>(1 + random.below(max_dims));
  const std::size_t count = 1 + random.below(max_rows);
  const std::size_t query_count = 1 + random.below(random.pick<std::size_t>({4, max_queries}));

  Trial trial;
  trial.rows =
      random.below(3) == 0 ? hostile_rows(count, dims, seed, dtype) : random_rows(count, dims, seed, dtype);
  trial.queries = random.below(3) == 0 ? hostile_rows(query_count, dims, seed + 1, DType::kF32)
                                       : random_rows(query_count, dims, seed + 1, DType::kF32);
  for (std::size_t copies = random.below(count); copies > 0; --copies) {
    const std::size_t to = random.below(count);
    if (const std::size_t from = random.below(count); from != to)
      trial.rows.set_row(to, trial.rows.row(from));
  }
  trial.queries.set_row(0, trial.rows.row(random.below(count)));
  trial.layout = {{dtype},
                  1 + count / 8 + random.below(count),
                  random.pick<Storage>({Storage::kMemory, Storage::kMisaligned})};
  trial.metrics = {random.pick(kAllMetrics)};
  trial.ks = {1 + random.below(random.pick<std::size_t>({3, 40, count + 5}))};
  trial.excluded.resize(random.below(2) * random.below(count));
  for (std::uint64_t& row : trial.excluded) row = random.below(count);
  return trial;
}

TEST_CASE("every metric") {
  check_search({.rows = random_rows(700, 24, 1),
                .queries = random_queries(20, 24),
                .metrics = kAllMetrics,
                .batches = {1, 20}});
}

TEST_CASE("dimensions around the widths of vectors and tiles") {
  for (const std::uint32_t dims : {1, 3, 127, 129, 384, 769}) {
    check_search(
        {.rows = random_rows(70, dims, dims), .queries = random_queries(9, dims), .batches = {1, 9}});
  }
}

TEST_CASE("16,384 dimensions") {
  check_search({.rows = random_rows(12, 16384, 2),
                .queries = random_queries(2, 16384),
                .metrics = {Metric::kCosine},
                .ks = {3}});
}

TEST_CASE("batch sizes around the kernels' boundaries") {
  check_search({.rows = random_rows(150, 17, 3),
                .queries = random_queries(257, 17),
                .metrics = {Metric::kL2},
                .ks = {3},
                .batches = {1, 2, 3, 4, 5, 8, 9, 16, 17, 19, 20, 33, 64, 65, 129, 257}});
}

TEST_CASE("any k, each list a prefix of the next") {
  check_search({.rows = random_rows(2100, 8, 4),
                .queries = random_queries(2, 8),
                .layout = {.segment_rows = 900},
                .metrics = {Metric::kCosine},
                .ks = {1, 32, 33, 1024, 1025, 2049, 2100, 2101, kAllRows}});
}

TEST_CASE("a list long enough for a GPU's radix sort") { check_search(long_lists(4200, 1, {4100})); }

TEST_CASE("lists long enough for any radix sort" * doctest::test_suite("large")) {
  check_search(long_lists(33000, 2, {32800, kAllRows}));
}

TEST_CASE("every type of value, at any alignment") {
  for (const DType dtype : {DType::kF16, DType::kBF16, DType::kF32, DType::kF64, DType::kU8, DType::kI8}) {
    for (const Storage storage : {Storage::kMemory, Storage::kMisaligned}) {
      INFO("type ", dtype, ", storage ", storage);
      check_search({.rows = random_rows(131, 37, 5, dtype),
                    .queries = random_queries(9, 37),
                    .layout = {.dtypes = {dtype}, .storage = storage},
                    .metrics = {storage == Storage::kMemory ? Metric::kCosine : Metric::kL2},
                    .batches = {1, 9}});
    }
  }
}

TEST_CASE("segments of mixed types") {
  Matrix rows{21};
  for (std::size_t segment = 0; segment < 7; ++segment) {
    rows.append(random_rows(45, 21, segment, kStoredTypes[segment % kStoredTypes.size()]));
  }
  const Trial trial{
      .rows = rows, .queries = random_queries(9, 21), .layout = {kStoredTypes, 45}, .batches = {2, 9}};
  check_search(trial);
  check_score_all(trial);
}

TEST_CASE("files: rows with gaps between them") {
  Matrix rows = random_rows(100, 13, 6, DType::kF32);
  rows.append(random_rows(77, 13, 7, DType::kU8));
  check_search({.rows = rows,
                .queries = random_queries(9, 13),
                .layout = {{DType::kF32, DType::kU8}, 100, Storage::kStrided},
                .batches = {1, 9}});
}

TEST_CASE("segments of one row") {
  check_search(
      {.rows = random_rows(40, 5, 8), .queries = random_queries(3, 5), .layout = {.segment_rows = 1}});
}

TEST_CASE("excluded rows never appear, and lists are short only when the others run out") {
  Trial trial{.rows = random_rows(300, 9, 9),
              .queries = random_queries(9, 9),
              .layout = {.segment_rows = 130},
              .metrics = {Metric::kInnerProduct},
              .batches = {1, 9}};
  // The set's bitmap ends long before the corpus does.
  trial.excluded = {63, 0, 64, 0};
  trial.queries.set_row(0, trial.rows.row(64));
  check_search(trial);

  for (const std::size_t count : {150, 296, 300}) {
    trial.excluded.resize(count);
    std::iota(trial.excluded.begin(), trial.excluded.end(), 300 - count);
    check_search(trial);
    check_score_all(trial);
  }
}

TEST_CASE("ties go to the lower row across tiles and segments") {
  // Every score is negative, so a padding row would win if it leaked.
  check_search({.rows = constant(1025, 5, -1),
                .queries = constant(9, 5, 1),
                .layout = {.segment_rows = 300},
                .metrics = {Metric::kCosine, Metric::kInnerProduct},
                .ks = {1, 33, 2000},
                .batches = {1, 9}});
}

TEST_CASE("rows in order of ascending score") {
  Matrix queries = constant(9, 3, 0);
  for (std::size_t query = 0; query < 9; ++query) queries.row(query)[0] = 1;
  check_search(
      {.rows = ascending_rows(3000), .queries = queries, .layout = {{DType::kF32}}, .batches = {1, 9}});
}

TEST_CASE("near-duplicate rows") {
  const Matrix rows = fixture::near_duplicates(200, 40, 10);
  check_search({.rows = rows, .queries = rows, .metrics = kAllMetrics, .batches = {1, 20}});
}

TEST_CASE("hostile rows and queries") {
  for (const DType dtype : {DType::kF16, DType::kBF16, DType::kF32}) {
    INFO("type ", dtype);
    Trial trial{.rows = hostile_rows(160, 35, 11, dtype),
                .queries = hostile_rows(16, 35, 12, DType::kF32),
                .layout = {{dtype}},
                .metrics = kAllMetrics,
                .ks = {4},
                .batches = {4, 24}};
    trial.queries.append(hostile_rows(8, 35, 11, dtype));  // The first rows themselves.
    check_search(trial);
    trial.batches = {24};
    check_score_all(trial);
  }
}

TEST_CASE("FP32 rows that are all tiny or all huge") {
  for (const int exponent : {-145, -100, -42, -38, 37, 41, 62, 125}) {
    INFO("exponent ", exponent);
    Trial trial{.rows = random_rows(90, 11, 13),
                .queries = random_queries(10, 11),
                .layout = {{DType::kF32}},
                .ks = {3}};
    for (float& value : trial.rows.values) value = std::ldexp(value, exponent);
    for (std::size_t query = 0; query < 10; query += 2) trial.queries.set_row(query, trial.rows.row(query));
    check_search(trial);
  }
}

TEST_CASE("random jobs") {
  for (std::uint64_t seed = 0; seed < 25; ++seed) {
    INFO("seed ", seed);
    check_search(random_trial(seed, 400, 24, 48));
  }
}

TEST_SUITE("large") {
  TEST_CASE("many random jobs") {
    for (std::uint64_t seed = 1000; seed < 1050; ++seed) {
      INFO("seed ", seed);
      check_search(random_trial(seed, 3000, 140, 200));
    }
  }

  TEST_CASE("every dimension under every metric") {
    for (const std::uint32_t dims : {1U, 3U, 127U, 129U, 384U, 769U, 16384U, hrxdb::kMaxDims}) {
      check_search({.rows = random_rows(std::clamp(400'000U / dims, 15U, 3000U), dims, dims),
                    .queries = random_queries(20, dims),
                    .metrics = kAllMetrics,
                    .batches = {1, 3, 20}});
    }
  }

  TEST_CASE("queries too wide for shared memory, against an odd number of tiles") {
    check_search({.rows = random_rows(1100, 840, 31),
                  .queries = random_queries(300, 840),
                  .metrics = {Metric::kCosine}});
  }

  TEST_CASE("near-duplicate rows in batches of any size") {
    const Matrix rows = fixture::near_duplicates(1100, 24, 14);
    check_search({.rows = rows,
                  .queries = rows,
                  .metrics = {Metric::kCosine, Metric::kL2},
                  .batches = {1, 19, 20, 64, 65, 1000, 1100}});
  }

  TEST_CASE("a batch of 1,000 against many tiles") {
    check_search({.rows = random_rows(5000, 32, 15),
                  .queries = random_queries(1000, 32),
                  .metrics = {Metric::kInnerProduct},
                  .ks = {1, 100}});
  }

  TEST_CASE("1,000 copies of a row among 300,000") {
    Trial trial{
        .rows = random_rows(300'000, 16, 16), .queries = random_rows(1, 16, 17), .ks = {1, 32, 33, 1000}};
    for (std::size_t copy = 0; copy < 1000; ++copy) trial.rows.set_row(copy * 299 + 5, trial.queries.row(0));
    check_search(trial);
  }

  TEST_CASE("files: 100,000 rows in three, up to a full sort") {
    check_search({.rows = random_rows(100'000, 8, 18),
                  .queries = random_queries(9, 8),
                  .layout = {.segment_rows = 33'334, .storage = Storage::kFile},
                  .metrics = {Metric::kL2},
                  .ks = {1025, 2049, 100'000},
                  .batches = {1, 9}});
  }

  TEST_CASE("a million rows in order of ascending score") {
    check_search({.rows = ascending_rows(1'000'000),
                  .queries = {3, {1, 0, 0}},
                  .layout = {{DType::kF32}},
                  .ks = {10, 5000}});
  }

  TEST_CASE("the CPU rescores few rows even when each is better than the last") {
    const Corpus corpus = corpus_of(ascending_rows(1'000'000), {{DType::kF32}});
    Searcher searcher{corpus, {.device = "cpu", .schedule = "tile_rows=256"}};
    search(searcher, std::vector<float>{1, 0, 0}, {Metric::kInnerProduct});
    CHECK(searcher.stats().rows_rescored < corpus.rows() / 50);
  }

  TEST_CASE("a million equal rows") {
    check_search({.rows = constant(1'000'000, 4, -3),
                  .queries = random_queries(9, 4),
                  .metrics = {Metric::kCosine},
                  .batches = {1, 9}});
  }
}

}  // namespace
}  // namespace conformance
