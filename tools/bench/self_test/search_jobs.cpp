// The self-test's jobs that work on vectors.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <utility>

#include "backend/assigner.h"
#include "base/descriptor.h"
#include "base/errors.h"
#include "base/half.h"
#include "base/random.h"
#include "base/thread_pool.h"
#include "bench/self_test/jobs.h"
#include "hrxdb/gpu.h"
#include "hrxdb/index.h"
#include "hrxdb/jobs.h"
#include "search/placement.h"
#include "search/stream_api/impl.h"
#include "search/vote.h"

namespace hrxdb::self_test {

namespace {

JobOutput answer_of(Searcher searcher, std::span<const float> queries, const SearchOptions& options,
                    std::span<const QueryRules> rules = {}) {
  Results results;
  searcher.search(queries, rules, options, results);
  JobOutput answer{.kernel = searcher.stats().kernel};
  answer.add_hits(results);
  return answer;
}

// Searches once for each batch size, cycling through the metrics.
JobOutput search_batches(const TestData& sample, const Corpus& corpus, DeviceOptions device,
                         std::span<const Metric> metrics) {
  device.expected_metric = metrics.front();
  Searcher searcher{corpus, device};
  JobOutput answer;
  Results results;
  for (std::size_t i = 0; i < sample.size.batches.size(); ++i) {
    searcher.search(sample.queries_for(corpus, sample.size.batches[i]),
                    {.metric = metrics[i % metrics.size()]}, results);
    answer.add_hits(results);
  }
  answer.kernel = searcher.stats().kernel;
  return answer;
}

JobOutput search(const TestData& sample, const DeviceOptions& device) {
  return search_batches(sample, sample.halves, device,
                        std::array{Metric::kCosine, Metric::kL2Squared, Metric::kInnerProduct});
}

// A head rules out none of the random rows, so these have nearly all their length in a few dimensions.
JobOutput search_structured(const TestData& sample, const DeviceOptions& device) {
  const TestSize& size = sample.size;
  std::vector<float> values = random_queries(DType::kF32, size.rows, size.dims, 11);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= i % size.dims < 16 ? 1 : 0x1p-9F;
  return search_batches(sample, Corpus::from_memory(values.data(), DType::kF32, size.rows, size.dims), device,
                        std::array{Metric::kCosine, Metric::kL2Squared, Metric::kInnerProduct});
}

JobOutput hamming(const TestData& sample, const DeviceOptions& device) {
  return search_batches(sample, sample.bytes, device, std::array{Metric::kHamming});
}

// No row moves in the second round, so the third takes the rows in the order of their labels.
JobOutput k_means(const TestData& sample, const DeviceOptions& options) {
  const Device device = find_devices(options.device, options.threads).front();
  const auto assigner = device.backend->make_assigner(source_of(sample.halves), nullptr, Metric::kL2Squared,
                                                      device.ordinal, options);
  const std::size_t count = sample.query_count();
  const std::vector<float> others = random_queries(DType::kF32, count, sample.size.dims, 6);
  assigner->start_sums(static_cast<std::uint32_t>(count), 0x1p20);
  JobOutput answer;
  for (const std::vector<float>* centroids : {&sample.float_queries, &sample.float_queries, &others}) {
    const backend::Assignment assignment = assigner->assign(*centroids);
    answer.add(assignment.labels);
    answer.add(assignment.scores);
    answer.add(assignment.sums);
  }
  return answer;
}

RowSet every_third_row(std::uint64_t rows) {
  std::vector<std::uint64_t> members;
  for (std::uint64_t row = 0; row < rows; row += 3) members.push_back(row);
  return {members, rows};
}

JobOutput search_fp32_with_rules(const TestData& sample, const DeviceOptions& device) {
  const std::uint64_t rows = sample.size.rows;
  const std::vector<QueryRules> rules(
      sample.query_count(), {.min_score = 0.01F, .excluded_rows = {4, 5}, .scored_rows = {rows - 1, 2}});
  return answer_of(Searcher{sample.floats, device}, sample.float_queries,
                   {.excluded = every_third_row(rows), .rows = {1, rows}}, rules);
}

JobOutput search_for_every_row(const TestData& sample, const DeviceOptions& device) {
  return answer_of(Searcher{sample.halves, device}, sample.queries_for(sample.halves, 1), {.k = kAllRows});
}

// Makes the GPU's lists of candidates too short, so that they overflow and the fallback kernel runs.
JobOutput search_with_overflow(const TestData& sample, const DeviceOptions& options) {
  DeviceOptions device = options;
  if (device.device != "cpu") device.schedule = "candidate_slots=64";
  return answer_of(Searcher{sample.halves, device}, sample.queries_for(sample.halves, 2), {});
}

// The budget holds the 8-bit sketch of the rows, but not their values.
template <Sketch kSketch>
JobOutput search_beyond_memory(const TestData& sample, const DeviceOptions& options) {
  constexpr std::uint32_t kDims = 64;
  const std::uint64_t rows = std::max<std::uint64_t>(sample.size.rows, 5000);
  DeviceOptions device = options;
  if (device.device != "cpu") {
    device.memory_bytes = rows * 190;
    device.sketch = kSketch;
  }
  return answer_of(Searcher{random_corpus(DType::kF16, rows, kDims, 7), device},
                   random_queries(DType::kF32, 1, kDims, 8), {});
}

JobOutput score_and_gather(const TestData& sample, const DeviceOptions& device) {
  Searcher searcher{sample.halves, device};
  std::vector<float> scores(2 * sample.size.rows);
  searcher.score_all(sample.queries_for(sample.halves, 2), {.metric = Metric::kL2}, scores);
  const std::array<std::uint64_t, 2> rows{sample.size.rows - 1, 1};
  std::vector<float> values(rows.size() * sample.size.dims);
  searcher.gather(rows, values);
  JobOutput answer;
  answer.add(scores);
  answer.add(values);
  return answer;
}

JobOutput cast_votes(const TestData& sample, const DeviceOptions& device) {
  // A few rows in a hundred have so high a cosine with any one anchor.
  const float least_cosine = 1.5F / std::sqrt(static_cast<float>(sample.size.dims));
  const std::size_t count = std::min<std::size_t>(sample.query_count(), 12);
  const std::vector<ScoreBounds> bounds(count, {least_cosine});
  std::vector<std::uint8_t> families(count);
  for (std::size_t i = 0; i < count; ++i) families[i] = static_cast<std::uint8_t>(i % 3);
  Searcher searcher{sample.halves, device};
  JobOutput answer;
  count_votes(searcher, {sample.queries_for(sample.halves, count), bounds, {families, 2}}, {},
              [&](RowRange, std::span<const kernels::Votes> winners) { answer.add(winners); });
  answer.kernel = searcher.stats().kernel;
  return answer;
}

template <IndexType kType>
JobOutput build_and_search_index(const TestData& sample, const DeviceOptions& device) {
  std::string path = temporary_folder() + "/hrxdb-self-test-XXXXXX";
  if (Descriptor{::mkstemp(path.data())}.get() < 0) throw io_error(path, "create");
  const std::unique_ptr<char, decltype([](const char* name) { ::unlink(name); })> removal{path.data()};
  Index::build(sample.halves, path,
               {.type = kType,
                .lists = kType == IndexType::kBinary ? 0U : 4U,
                .code_bytes = kType == IndexType::kIvfPq ? std::max(sample.size.dims / 24, 1U) : 0},
               device);
  return answer_of(Index::open(path).searcher(sample.halves, {}, device), sample.float_queries, {});
}

JobOutput join_by_cells(const TestData& sample, const DeviceOptions& device) {
  // Few pairs have so high a cosine, but some do, however short the rows are.
  const float min_score = std::min(0.7F, 3.3F / std::sqrt(static_cast<float>(sample.size.dims)));
  JobOptions options{.min_score = min_score, .device = device};
  options.device.schedule = "cells=4";
  JobOutput answer;
  CallbackSink<PairRecord> add{[&](const PairRecord& pair) {
    answer.add(std::array{pair.a, pair.b});
    answer.add(std::array{pair.score});
  }};
  const Corpus rows =
      random_corpus(DType::kF16, std::min<std::uint64_t>(sample.size.rows, 4000), sample.size.dims, 9);
  find_pairs(rows, options, add);
  return answer;
}

// Lengths that run through 1, 2, 4 and so on up to 64, and add up to `vectors`.
std::vector<std::uint32_t> uneven_lengths(std::uint64_t vectors) {
  std::vector<std::uint32_t> lengths;
  for (std::uint64_t left = vectors; left > 0; left -= lengths.back())
    lengths.push_back(static_cast<std::uint32_t>(std::min<std::uint64_t>(1U << lengths.size() % 7, left)));
  return lengths;
}

JobOutput search_documents(const TestData& sample, const DeviceOptions& device) {
  const std::uint64_t vectors = std::min<std::uint64_t>(sample.size.rows, 4000);
  const std::vector<float> values = random_queries(DType::kF32, vectors, sample.size.dims, 10);
  const std::vector<std::uint32_t> lengths = uneven_lengths(vectors);
  Searcher searcher{
      Corpus::from_memory(
          {.values = values.data(), .rows = vectors, .dims = sample.size.dims, .lengths = lengths}),
      device};
  Results results;
  searcher.search(sample.float_queries, uneven_lengths(sample.query_count()), {},
                  {.metric = Metric::kMaxSim, .k = 3}, results);
  JobOutput answer{.kernel = searcher.stats().kernel};
  answer.add_hits(results);
  return answer;
}

// Searches through hrxdb/gpu.h. The CPU has no such API, so there a Searcher gives the expected answer.
JobOutput search_on_a_stream(const TestData& sample, const DeviceOptions& device) {
  const std::uint64_t rows = 2 * sample.size.rows;
  if (device.device == "cpu") {
    return answer_of(Searcher{Corpus::concatenate({sample.halves, sample.floats}), device},
                     sample.float_queries, {.excluded = every_third_row(rows)});
  }
  const Gpu gpu{device.device};
  const std::span queries = std::as_bytes(std::span{sample.float_queries});
  const std::shared_ptr<void> sent = gpu.impl().api->allocate(queries.size());
  gpu.impl().api->upload(sent.get(), queries.data(), queries.size(), nullptr);
  GpuRowSet excluded{gpu, rows};
  excluded.assign(every_third_row(rows), nullptr);
  GpuSearcher searcher{
      GpuCorpus::concatenate({GpuCorpus::load(gpu, sample.halves), GpuCorpus::load(gpu, sample.floats)}),
      {.warn = device.warn}};
  GpuResults found{gpu};
  searcher.search({sent.get(), DType::kF32, sample.query_count(), sample.size.dims}, {.excluded = &excluded},
                  found, nullptr);
  Results results;
  found.download(results);
  JobOutput answer;
  answer.add_hits(results);
  return answer;
}

constexpr TestJob kOtherJobs[] = {{"fp32-and-rules", search_fp32_with_rules},
                                  {"every-row", search_for_every_row},
                                  {"overflow", search_with_overflow, true},
                                  {"windows", search_beyond_memory<Sketch::kNone>, true},
                                  {"sketch-alone", search_beyond_memory<Sketch::k8Bits>, true},
                                  {"dense-and-gather", score_and_gather},
                                  {"vote", cast_votes},
                                  {"cells", join_by_cells},
                                  {"maxsim", search_documents},
                                  {"ivf-flat", build_and_search_index<IndexType::kIvfFlat>},
                                  {"ivf-pq", build_and_search_index<IndexType::kIvfPq>},
                                  {"binary-index", build_and_search_index<IndexType::kBinary>},
                                  {"stream-api", search_on_a_stream, true}};

template <typename Value, typename Make>
Corpus corpus_of(DType dtype, std::uint64_t rows, std::uint32_t dims, std::uint64_t seed, Make value_of) {
  const std::shared_ptr<Value[]> values = std::make_unique_for_overwrite<Value[]>(rows * dims);
  Parallel{}.for_each(rows * dims, 1 << 20, [&, data = values.get()](std::size_t i, unsigned) {
    data[i] = value_of(random_word(seed, i));
  });
  return Corpus::from_memory(values.get(), dtype, rows, dims, values);
}

float number_of(std::uint64_t word) { return static_cast<float>(static_cast<std::int32_t>(word)) * 0x1p-31F; }

}  // namespace

void JobOutput::add_hits(const Results& results) {
  for (std::size_t query = 0; query < results.size(); ++query) {
    if (!results.error(query).empty())
      throw device_error("a sound query was refused: " + results.error(query));
    for (const std::span hits : {results.hits(query), results.scored(query)}) {
      add(std::array{hits.size()});
      for (const Hit& hit : hits) {
        add(std::array{hit.row});
        add(std::array{hit.score});
      }
    }
  }
}

const TestJob kSearchJob{"search", search};
const TestJob kHeadJob{"structured-search", search_structured};
const TestJob kHammingJob{"hamming", hamming};
const TestJob kKMeansJob{"k-means", k_means};

std::span<const TestJob> search_jobs() { return kOtherJobs; }

Corpus random_corpus(DType dtype, std::uint64_t rows, std::uint32_t dims, std::uint64_t seed) {
  if (dtype == DType::kF32) return corpus_of<float>(dtype, rows, dims, seed, number_of);
  if (dtype == DType::kU8) {
    return corpus_of<std::uint8_t>(dtype, rows, dims, seed,
                                   [](std::uint64_t word) { return static_cast<std::uint8_t>(word); });
  }
  return corpus_of<std::uint16_t>(dtype, rows, dims, seed,
                                  [](std::uint64_t word) { return float_to_half(number_of(word)); });
}

std::vector<float> random_queries(DType dtype, std::size_t count, std::uint32_t dims, std::uint64_t seed) {
  std::vector<std::uint64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<float> values(count * dims);
  random_corpus(dtype, count, dims, seed).gather(rows, values);
  return values;
}

TestData::TestData(TestSize of_size)
    : size{std::move(of_size)},
      halves{random_corpus(DType::kF16, size.rows, size.dims, 1)},
      floats{random_corpus(DType::kF32, size.rows, size.dims, 2)},
      bytes{random_corpus(DType::kU8, size.rows, size.dims, 3)},
      float_queries{random_queries(DType::kF32, query_count(), size.dims, 4)},
      byte_queries{random_queries(DType::kU8, query_count(), size.dims, 5)} {}

std::span<const float> TestData::queries_for(const Corpus& corpus, std::size_t count) const {
  return std::span{corpus.dtype() == DType::kU8 ? byte_queries : float_queries}.first(count * size.dims);
}

}  // namespace hrxdb::self_test
