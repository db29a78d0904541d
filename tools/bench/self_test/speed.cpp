#include "bench/self_test/speed.h"

#include <algorithm>

#include "base/allowance.h"
#include "base/stopwatch.h"
#include "bench/self_test/jobs.h"
#include "search/searcher_impl.h"

namespace hrxdb::self_test {
namespace {

constexpr std::uint32_t kDims = 384;
constexpr std::uint64_t kFewestRows = 256;
constexpr std::uint64_t kMostRows = std::uint64_t{1} << 20;
constexpr std::uint64_t kGrowth = 8;
constexpr double kLongSearchSeconds =
    0.003;  // A device that takes this long over one query gets no more rows.
constexpr std::size_t kBatch = 256;
constexpr std::size_t kCheckedQueries = 2;

// The median of a few times, after one that warms up. A slow piece of work is timed only once.
template <typename Time>
double median_seconds(Time time) {
  time();
  std::vector<double> samples;
  for (const Stopwatch watch; samples.empty() || (samples.size() < 5 && watch.seconds() < 0.2);)
    samples.push_back(time());
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

double time_search(Searcher& searcher, std::span<const float> queries, Results& results) {
  return median_seconds([&] {
    const Stopwatch watch;
    searcher.search(queries, {}, results);
    return watch.seconds();
  });
}

DeviceOptions with_sketch(DeviceOptions options, Sketch sketch) {
  options.sketch = sketch;
  return options;
}

Corpus largest_quick_corpus(const DeviceOptions& options, std::span<const float> query) {
  const Device device = find_devices(options.device, options.threads).front();
  const std::uint64_t room = std::min(device.backend->free_bytes(device.ordinal), available_memory_bytes());
  const std::uint64_t most_rows = std::min(kMostRows, room / 3 / (kDims * sizeof(std::uint16_t)));
  for (std::uint64_t rows = kFewestRows;; rows *= kGrowth) {
    Corpus corpus = random_corpus(DType::kF16, rows, kDims, 13);
    if (rows * kGrowth > most_rows) return corpus;
    Searcher searcher{corpus, with_sketch(options, Sketch::kNone)};
    Results results;
    if (time_search(searcher, query, results) > kLongSearchSeconds) return corpus;
  }
}

bool starts_with(const Results& results, const Results& expected) {
  const auto same = [](const Hit& a, const Hit& b) { return a.row == b.row && a.score == b.score; };
  for (std::size_t query = 0; query < std::min(results.size(), expected.size()); ++query) {
    if (!std::ranges::equal(results.hits(query), expected.hits(query), same)) return false;
  }
  return true;
}

}  // namespace

SpeedReport measure_speed(const DeviceOptions& options) {
  const std::vector<float> values = random_queries(DType::kF32, kBatch, kDims, 14);
  const auto queries = [&](std::size_t count) { return std::span{values}.first(count * kDims); };
  const Corpus corpus = largest_quick_corpus(options, queries(1));
  Results expected;
  Searcher{corpus, reference_options()}.search(queries(kCheckedQueries), {}, expected);

  SpeedReport report{corpus.rows(), kDims};
  const std::size_t batch = corpus.rows() > kGrowth * kGrowth * kFewestRows ? kBatch : 8;
  for (const Sketch sketch : {Sketch::kNone, Sketch::k8Bits}) {
    Searcher searcher{corpus, with_sketch(options, sketch)};
    if (sketch == Sketch::kNone)
      report.read_seconds = median_seconds([&] { return searcher.impl().engine->time_read_control(); });
    for (const std::size_t count : {std::size_t{1}, batch}) {
      Results results;
      const double seconds = time_search(searcher, queries(count), results);
      report.searches.push_back({count, searcher.stats().kernel, seconds, starts_with(results, expected)});
    }
  }
  return report;
}

}  // namespace hrxdb::self_test
