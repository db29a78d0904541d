// MaxSim scores and lists are the oracle's, on each device and scan, and under each kind of rule.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/trial.h"

namespace conformance {
namespace {

using Lengths = std::vector<std::uint32_t>;

constexpr Metric kMaxSim = Metric::kMaxSim;

// Documents or queries.
struct Sequences {
  [[nodiscard]] Matrix operator[](std::size_t index) const {
    const std::size_t first = std::accumulate(lengths.data(), &lengths[index], std::size_t{0});
    const std::span own =
        std::span{vectors.values}.subspan(first * vectors.dims, std::size_t{lengths[index]} * vectors.dims);
    return {vectors.dims, {own.begin(), own.end()}};
  }

  Lengths lengths;
  Matrix vectors;
};

std::size_t total(const Lengths& lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), std::size_t{0});
}

Sequences random_sequences(const Lengths& lengths, std::uint32_t dims, std::uint64_t seed,
                           DType dtype = DType::kF32) {
  return {lengths, random_rows(total(lengths), dims, seed, dtype)};
}

// Mostly short, so that many share a tile, with one that spans several tiles.
Lengths uneven_lengths() {
  Lengths lengths(55, 1);
  for (std::uint32_t length = 1; length < 15; ++length) lengths.push_back(length);
  lengths.insert(lengths.begin() + 60, 300);
  return lengths;
}

hrxdb::Corpus corpus_of_documents(const Sequences& documents, DType dtype = DType::kF32,
                                  bool skip_bad = false) {
  const std::string bytes = fixture::encode(documents.vectors.values, dtype);
  const std::shared_ptr<char> memory = fixture::guarded_memory(bytes.size());
  std::ranges::copy(bytes, memory.get());
  return hrxdb::Corpus::from_memory({.values = memory.get(),
                                     .dtype = dtype,
                                     .rows = documents.vectors.rows(),
                                     .dims = documents.vectors.dims,
                                     .skip_bad = skip_bad,
                                     .owner = memory,
                                     .lengths = documents.lengths});
}

void check_maxsim(const hrxdb::Corpus& corpus, const Sequences& documents, const Sequences& queries,
                  const hrxdb::SearchOptions& options = {.metric = kMaxSim, .k = 3},
                  const std::vector<hrxdb::QueryRules>& rules = {}) {
  std::vector<Hits> expected;
  for (std::size_t query = 0; query < queries.lengths.size(); ++query) {
    std::vector<float> scores(documents.lengths.size());
    for (std::size_t row = 0; row < documents.lengths.size(); ++row)
      scores[row] = oracle::maxsim(queries[query], documents[row]);
    expected.push_back(oracle::hits(scores, options, rules.empty() ? hrxdb::QueryRules{} : rules[query]));
  }
  for (const Variant& variant : variants()) {
    if (variant.sketch_bits == 4 || variant.sketch_bits == 8) continue;
    INFO(variant.name());
    Searcher searcher{corpus, variant.options()};
    hrxdb::Results results;
    searcher.search(queries.vectors.values, queries.lengths, rules, options, results);
    for (std::size_t query = 0; query < expected.size(); ++query) {
      CHECK(results.error(query) == "");
      CHECK(difference(results.hits(query), expected[query]) == "");
    }
  }
}

TEST_CASE("maxsim: a known answer") {
  const Sequences documents{{2, 1, 3}, {2, {1, 0, 0, 1, -1, -2, 3, 0, 0, -1, 0, 0}}};
  Searcher searcher{corpus_of_documents(documents)};
  hrxdb::Results results;
  // The second query is empty, and the third has only negative products with the second document.
  searcher.search(std::vector<float>{1, 0, 0, 2, 1, 1}, Lengths{2, 0, 1}, {}, {.metric = kMaxSim}, results);
  CHECK(difference(results.hits(0), Hits{{0, 3}, {2, 3}, {1, -5}}) == "");
  CHECK(results.error(1) == "query has no vectors");
  CHECK(difference(results.hits(2), Hits{{2, 3}, {0, 1}, {1, -3}}) == "");
}

TEST_CASE("maxsim: every type, and widths around those of vectors") {
  for (const auto& [dims, dtype] : {std::pair{1U, DType::kF32},
                                    {7U, DType::kU8},
                                    {16U, DType::kI8},
                                    {33U, DType::kBF16},
                                    {128U, DType::kF16}}) {
    const Sequences documents = random_sequences(uneven_lengths(), dims, 1, dtype);
    check_maxsim(corpus_of_documents(documents, dtype), documents, random_sequences({1, 33, 7}, dims, 2));
  }
}

TEST_CASE("maxsim: values that strain the bound, and scores that nearly tie") {
  const Lengths lengths(90, 3);
  Sequences hostile{lengths, fixture::hostile_rows(270, 24, 3, DType::kF32)};
  hostile.vectors.fill_row(4, 0);
  Sequences queries = random_sequences({4, 1, 2}, 24, 4);
  for (float& value : queries.vectors.values) value *= 0x1p-40F;  // So that no score overflows.
  queries.vectors.fill_row(1, 0);
  check_maxsim(corpus_of_documents(hostile), hostile, queries);

  const Sequences copies{lengths, fixture::near_duplicates(270, 24, 5)};
  check_maxsim(corpus_of_documents(copies), copies, random_sequences({4, 1, 9}, 24, 6));
}

TEST_CASE("maxsim: more ties than one round of rescoring takes") {
  const Sequences copies{Lengths(70, 2), fixture::constant(140, 3, 1)};
  const Sequences queries = random_sequences({2}, 3, 1);
  const hrxdb::Corpus corpus = corpus_of_documents(copies);
  check_maxsim(corpus, copies, queries);
  check_maxsim(corpus, copies, queries, {.metric = kMaxSim, .k = 2, .bounds = {.max = -100}});
}

TEST_CASE("maxsim: many documents and queries, narrow and wide" * doctest::test_suite("large")) {
  for (const auto& [dims, count] :
       {std::pair{16U, 5000U}, {96U, 300U}, {400U, 40U}, {1280U, 20U}, {1300U, 20U}}) {
    Lengths lengths(count);
    for (std::size_t i = 0; i < count; ++i) lengths[i] = 1 + i * 37 % 64;
    const Sequences documents = random_sequences(lengths, dims, 1, DType::kF16);
    const Sequences queries = random_sequences({32, 5, 200, 16, 17, 1, 48}, dims, 2);
    const hrxdb::Corpus corpus = corpus_of_documents(documents, DType::kF16);
    check_maxsim(corpus, documents, queries);
    check_maxsim(corpus, documents, random_sequences({3}, dims, 3), {.metric = kMaxSim, .k = count});
  }
}

TEST_CASE("maxsim: the longest document and the longest query" * doctest::test_suite("large")) {
  const Sequences long_documents = random_sequences({2, hrxdb::kMaxVectors, 1}, 2, 1);
  const Sequences few = random_sequences({2, 1, 3, 1}, 2, 2);
  check_maxsim(corpus_of_documents(long_documents), long_documents, few);
  check_maxsim(corpus_of_documents(few), few, long_documents);
}

TEST_CASE("maxsim: rules, bad documents and several segments") {
  Sequences documents = random_sequences(uneven_lengths(), 9, 1);
  documents.vectors.row(200)[3] = NAN;
  documents.lengths.insert(documents.lengths.begin() + 5, 0);
  const hrxdb::Corpus half = corpus_of_documents(documents, DType::kF32, true);
  documents.vectors.append(Matrix{documents.vectors});
  const Lengths once = documents.lengths;
  documents.lengths.insert(documents.lengths.end(), once.begin(), once.end());

  std::vector<std::uint32_t> groups(documents.lengths.size());
  for (std::size_t row = 0; row < groups.size(); ++row) groups[row] = row % 40;
  const std::vector<std::uint64_t> excluded{0, 57, 58, 66};
  const hrxdb::SearchOptions options{.metric = kMaxSim,
                                     .excluded = {excluded, groups.size()},
                                     .rows = {2, 139},
                                     .groups = std::make_shared<const std::vector<std::uint32_t>>(groups)};
  check_maxsim(hrxdb::Corpus::concatenate({half, half}), documents, random_sequences({3, 2, 5, 1, 4}, 9, 2),
               options,
               {{.k = hrxdb::kAllRows, .min_score = 2},
                {.only_rows = std::vector<std::uint64_t>{5, 61, 62, 70, 3, 57}},
                {.max_score = 6},
                {.excluded_rows = {67, 68, 69, 70}},
                {}});
}

TEST_CASE("maxsim: a padded array has the scores of its documents") {
  // Every product is negative, so a vector of padding would win.
  const Sequences documents{{1, 3, 2}, {1, {-4, -3, -2, -5, -6, -1}}};
  const std::vector<float> padded{-4, 0, -0.0F, -3, -2, -5, -6, -1, 0};
  const auto corpus =
      hrxdb::Corpus::from_memory({.values = padded.data(), .rows = 9, .dims = 1, .padded_length = 3});
  check_maxsim(corpus, documents, {{2}, {1, {1, 2}}});
  CHECK(corpus.vectors_of(2) == documents[2].values);
}

TEST_CASE("maxsim: mistakes are refused") {
  Sequences documents = random_sequences({1, 2, 3}, 4, 1);
  const hrxdb::Corpus corpus = corpus_of_documents(documents);
  const std::vector<float> query(8, 1);
  hrxdb::Results results;
  const auto refusal = [&](const hrxdb::Corpus& rows, const Lengths& lengths, Metric metric) {
    return message_of(ErrorKind::kUsage, [&] {
      Searcher{rows, {.device = "cpu"}}.search(query, lengths, {}, {.metric = metric}, results);
    });
  };
  CHECK(mentions(refusal(corpus, {}, Metric::kCosine), "row 1 is a document of 2 vectors"));
  CHECK(mentions(refusal(corpus, {3}, kMaxSim), "add up to 3"));
  CHECK(mentions(refusal(corpus_of(documents.vectors, {{DType::kF32}}), {2}, kMaxSim), "takes documents"));
  std::vector<float> values(4);
  CHECK(mentions(message_of(ErrorKind::kUsage, [&] { corpus.gather(std::vector<std::uint64_t>{0}, values); }),
                 "holds documents"));

  documents.lengths = {1, 2, 4};
  CHECK(mentions(message_of(ErrorKind::kData, [&] { corpus_of_documents(documents); }),
                 "row 2 needs 4 vectors"));
}

}  // namespace
}  // namespace conformance
