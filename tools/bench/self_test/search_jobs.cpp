// The self-test's jobs that work on vectors.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "backend/assigner.h"
#include "base/descriptor.h"
#include "base/errors.h"
#include "bench/self_test/jobs.h"
#include "hrxdb/gpu.h"
#include "hrxdb/index.h"
#include "search/direct/impl.h"
#include "search/placement.h"
#include "search/vote.h"

namespace hrxdb::self_test {

void Answer::add_hits(const Results& results) {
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

namespace {

Answer answer_of(Searcher searcher, std::span<const float> queries, const SearchOptions& options,
                 std::span<const QueryRules> rules = {}) {
  Results results;
  searcher.search(queries, rules, options, results);
  Answer answer{.kernel = searcher.stats().kernel};
  answer.add_hits(results);
  return answer;
}

// The metrics take turns.
Answer search_batches(const Sample& sample, const Corpus& corpus, DeviceOptions device,
                      std::span<const Metric> metrics) {
  device.expected_metric = metrics.front();
  Searcher searcher{corpus, device};
  Answer answer;
  Results results;
  for (std::size_t i = 0; i < sample.size.batches.size(); ++i) {
    searcher.search(sample.queries_for(corpus, sample.size.batches[i]),
                    {.metric = metrics[i % metrics.size()]}, results);
    answer.add_hits(results);
  }
  answer.kernel = searcher.stats().kernel;
  return answer;
}

Answer search(const Sample& sample, const DeviceOptions& device) {
  return search_batches(sample, sample.halves, device,
                        std::array{Metric::kCosine, Metric::kL2Squared, Metric::kInnerProduct});
}

Answer hamming(const Sample& sample, const DeviceOptions& device) {
  return search_batches(sample, sample.bytes, device, std::array{Metric::kHamming});
}

// No row moves in the second round, so the third takes the rows in the order of their labels.
Answer k_means(const Sample& sample, const DeviceOptions& options) {
  const Device device = find_devices(options.device, options.threads).front();
  const auto assigner =
      device.backend->make_assigner(source_of(sample.halves), Metric::kL2Squared, device.ordinal, options);
  const std::size_t count = sample.query_count();
  const std::vector<float> others = random_queries(DType::kF32, count, sample.size.dims, 6);
  assigner->start_sums(static_cast<std::uint32_t>(count), 0x1p20);
  Answer answer;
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

Answer search_fp32_with_rules(const Sample& sample, const DeviceOptions& device) {
  const std::uint64_t rows = sample.size.rows;
  const std::vector<QueryRules> rules(
      sample.query_count(), {.min_score = 0.01F, .excluded_rows = {4, 5}, .scored_rows = {rows - 1, 2}});
  return answer_of(Searcher{sample.floats, device}, sample.float_queries,
                   {.excluded = every_third_row(rows), .rows = {1, rows}}, rules);
}

Answer search_for_every_row(const Sample& sample, const DeviceOptions& device) {
  return answer_of(Searcher{sample.halves, device}, sample.queries_for(sample.halves, 1), {.k = kAllRows});
}

// Lists of candidates that are too short overflow, and another kernel then scores the rows.
Answer search_with_overflow(const Sample& sample, const DeviceOptions& options) {
  DeviceOptions device = options;
  if (device.device != "cpu") device.schedule = "candidate_slots=64";
  return answer_of(Searcher{sample.halves, device}, sample.queries_for(sample.halves, 2), {});
}

// The budget holds the 8-bit sketch of the rows, but not their values.
template <Sketch kSketch>
Answer search_beyond_memory(const Sample& sample, const DeviceOptions& options) {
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

Answer score_and_gather(const Sample& sample, const DeviceOptions& device) {
  Searcher searcher{sample.halves, device};
  std::vector<float> scores(2 * sample.size.rows);
  searcher.score_all(sample.queries_for(sample.halves, 2), {.metric = Metric::kL2}, scores);
  const std::array<std::uint64_t, 2> rows{sample.size.rows - 1, 1};
  std::vector<float> values(rows.size() * sample.size.dims);
  searcher.gather(rows, values);
  Answer answer;
  answer.add(scores);
  answer.add(values);
  return answer;
}

Answer cast_votes(const Sample& sample, const DeviceOptions& device) {
  // A few rows in a hundred have so high a cosine with any one anchor.
  const float least_cosine = 1.5F / std::sqrt(static_cast<float>(sample.size.dims));
  const std::size_t count = std::min<std::size_t>(sample.query_count(), 12);
  const std::vector<ScoreBounds> bounds(count, {least_cosine});
  std::vector<std::uint8_t> families(count);
  for (std::size_t i = 0; i < count; ++i) families[i] = static_cast<std::uint8_t>(i % 3);
  Searcher searcher{sample.halves, device};
  Answer answer;
  vote(searcher, {sample.queries_for(sample.halves, count), bounds, {families, 2}}, {},
       [&](RowRange, std::span<const kernels::Votes> winners) { answer.add(winners); });
  answer.kernel = searcher.stats().kernel;
  return answer;
}

template <IndexType kType>
Answer build_and_search_index(const Sample& sample, const DeviceOptions& device) {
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

// Through hrxdb/gpu.h. The CPU has no such API, and gives the answer that a Searcher must share with it.
Answer search_on_a_stream(const Sample& sample, const DeviceOptions& device) {
  const std::uint64_t rows = 2 * sample.size.rows;
  if (device.device == "cpu") {
    return answer_of(Searcher{Corpus::concatenate({sample.halves, sample.floats}), device},
                     sample.float_queries, {.excluded = every_third_row(rows)});
  }
  const Gpu gpu{device.device};
  const std::span queries = std::as_bytes(std::span{sample.float_queries});
  const std::shared_ptr<void> sent = gpu.impl().direct->allocate(queries.size());
  gpu.impl().direct->upload(sent.get(), queries.data(), queries.size(), nullptr);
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
  Answer answer;
  answer.add_hits(results);
  return answer;
}

constexpr Job kOtherJobs[] = {{"fp32-and-rules", search_fp32_with_rules},
                              {"every-row", search_for_every_row},
                              {"overflow", search_with_overflow, true},
                              {"windows", search_beyond_memory<Sketch::kNone>, true},
                              {"sketch-alone", search_beyond_memory<Sketch::k8Bits>, true},
                              {"dense-and-gather", score_and_gather},
                              {"vote", cast_votes},
                              {"ivf-flat", build_and_search_index<IndexType::kIvfFlat>},
                              {"ivf-pq", build_and_search_index<IndexType::kIvfPq>},
                              {"binary-index", build_and_search_index<IndexType::kBinary>},
                              {"stream-api", search_on_a_stream, true}};

}  // namespace

const Job kSearchJob{"search", search};
const Job kHammingJob{"hamming", hamming};
const Job kKMeansJob{"k-means", k_means};

std::span<const Job> search_jobs() { return kOtherJobs; }

}  // namespace hrxdb::self_test
