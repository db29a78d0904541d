// A guess from cells is the k-th score among some of the rows, so it is never too high.
#include "jobs/graph/guesses.h"

#include <algorithm>
#include <numeric>

#include "cluster/kmeans.h"
#include "jobs/graph/row_queries.h"
#include "jobs/graph/samples.h"
#include "kernels/cpu/primitives.h"
#include "search/list_search.h"
#include "search/placement.h"

namespace hrxdb::jobs {
namespace {

using backend::kNoCluster;

constexpr std::size_t kSampleRows = 256;
// The common guess is too high for this share of the sample.
constexpr double kMissedShare = 0.03;
// It serves alone if no more than this many times k rows reach it, on average.
constexpr std::uint64_t kMostHitsPerPlace = 4;
constexpr std::uint64_t kSampleDepthPerPlace = 32;

constexpr std::uint64_t kCellRows = 1024;
constexpr std::uint64_t kTrainingRowsPerCell = 32;
constexpr std::uint32_t kTrainingRounds = 5;
// Closer guesses save exact scores, which cost a GPU far more than scanning another list does.
constexpr std::uint64_t kCpuProbes = 3;
constexpr std::uint64_t kGpuProbes = 4;

// The arrays of a flat IVF index.
struct Cells {
  std::vector<float> centroids;
  std::vector<std::uint32_t> starts;
  std::vector<std::uint32_t> rows;
};

Cells make_cells(const Job& job, const SearchOptions& options, const DeviceOptions& device) {
  const Metric metric = kernels::is_cosine(options.metric) ? Metric::kCosineDistance : Metric::kL2Squared;
  const std::uint64_t wanted = (job.corpus.rows() - options.excluded.count()) / kCellRows + 1;
  Points sample =
      place_points(draw_sample(job, options.excluded, wanted * kTrainingRowsPerCell, 0), metric, {}, device);
  const auto count = static_cast<std::uint32_t>(std::min(wanted, sample.usable_rows));
  if (count == 0) return {};
  Parallel parallel{device.threads};
  Cells cells{
      cluster(sample, {.k = count, .rounds = kTrainingRounds, .starts = Starts::kSample}, parallel).centroids,
      std::vector<std::uint32_t>(count + 1)};

  const Device own = first_device(device.device, device);
  const auto assigner = own.backend->make_assigner(source_of(job.corpus), loaded_rows(job.corpus, own.name),
                                                   metric, own.ordinal, device);
  const std::span labels = assigner->assign(cells.centroids).labels;
  const auto for_each_member = [&](const auto& use) {
    for (std::uint32_t row = 0; row < labels.size(); ++row) {
      if (labels[row] != kNoCluster && !options.excluded.contains(row)) use(row, labels[row]);
    }
  };
  for_each_member([&](std::uint32_t /*row*/, std::uint32_t cell) { ++cells.starts[cell + 1]; });
  std::partial_sum(cells.starts.begin(), cells.starts.end(), cells.starts.begin());
  cells.rows.resize(cells.starts.back());
  std::vector<std::uint32_t> next = cells.starts;
  for_each_member([&](std::uint32_t row, std::uint32_t cell) { cells.rows[next[cell]++] = row; });
  return cells;
}

std::vector<kernels::Probe> nearest_lists(backend::Engine& centroids, backend::Batch batch,
                                          std::uint64_t probes_each) {
  batch.metric = backend::routing_metric(batch.metric);
  batch.k = probes_each;
  std::vector<Hit> hits(batch.count * batch.k);
  std::vector<std::uint64_t> counts(batch.count);
  centroids.search(batch, {hits, counts});
  std::vector<kernels::Probe> probes(hits.size());
  for (std::size_t i = 0; i < hits.size(); ++i) {
    if (i % batch.k < counts[i / batch.k]) probes[i].list = static_cast<std::uint32_t>(hits[i].row);
  }
  return probes;
}

}  // namespace

std::optional<CommonGuess> guess_from_sample(Job& job, SearchOptions options,
                                             std::span<const std::uint64_t> rows) {
  const std::uint64_t k = std::exchange(options.k, kSampleDepthPerPlace * options.k);
  RowQueries sample;
  const std::size_t count = std::min(kSampleRows, rows.size());
  for (std::size_t i = 0; i < count; ++i) sample.rows.push_back(rows[i * rows.size() / count]);
  sample.gather(job, Parallel{job.given.device.threads});
  Results results;
  job.searcher().search(sample.values, sample.rules, options, results);

  const auto merit = [&](const Hit& hit) { return kernels::oriented(options.metric, hit.score); };
  std::vector<float> last_scores;
  for (std::size_t query = 0; query < count; ++query) {
    if (results.hits(query).size() >= k) last_scores.push_back(merit(results.hits(query)[k - 1]));
  }
  if (last_scores.empty()) return std::nullopt;
  std::ranges::sort(last_scores);
  const float guess =
      last_scores[static_cast<std::size_t>(kMissedShare * static_cast<double>(last_scores.size()))];
  std::uint64_t hits = 0;
  bool is_bounded = true;
  for (std::size_t query = 0; query < count; ++query) {
    const std::uint64_t own =
        std::ranges::count_if(results.hits(query), [&](const Hit& hit) { return merit(hit) >= guess; });
    hits += own;
    is_bounded &= own < options.k;
  }
  return CommonGuess{guess, last_scores.front(), is_bounded && hits <= kMostHitsPerPlace * k * count};
}

Guesses guess_from_cells(Job& job, const SearchOptions& options, const DeviceOptions& device,
                         float fallback) {
  const Cells cells = make_cells(job, options, device);
  if (cells.rows.empty()) return {};
  DeviceOptions for_all_rows = device;
  for_all_rows.expected_queries = cells.rows.size();
  const ListEngines index =
      place_lists(job.corpus, {cells.centroids, cells.starts, cells.rows}, for_all_rows, [] {});
  const std::uint64_t probes_each =
      std::min<std::uint64_t>(index.device == "cpu" ? kCpuProbes : kGpuProbes, cells.starts.size() - 1);
  const std::uint64_t depth = options.k + 1;  // A row finds itself too.
  const std::size_t step = batch_rows(job, *index.exact, depth);
  Parallel parallel{device.threads};

  // The rows go cell by cell, so that a batch reads few lists.
  std::vector<std::uint64_t> keys(cells.rows.size());
  std::vector<Hit> hits(step * depth);
  std::vector<std::uint64_t> counts(step);
  RowQueries queries;
  for (std::size_t first = 0; first < keys.size(); first += step) {
    const std::span rows = std::span{cells.rows}.subspan(first, std::min(step, keys.size() - first));
    queries.rows.assign(rows.begin(), rows.end());
    backend::Batch batch = queries.batch_for(*index.exact, job, parallel);
    batch.k = depth;
    batch.rows = {0, job.corpus.rows()};
    const auto probes =
        index.centroids
            ? nearest_lists(*index.centroids, {batch.queries, batch.count, batch.metric}, probes_each)
            : std::vector<kernels::Probe>{};
    index.lists->search(
        {.batch = batch, .probes_each = probes_each, .probes = probes.data(), .is_rough = true},
        {hits, counts});
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const float guess =
          counts[i] == depth ? kernels::oriented(options.metric, hits[(i + 1) * depth - 1].score) : fallback;
      keys[first + i] = kernels::make_key(guess, rows[i]);
    }
    job.control.advance(0);
  }

  kernels::cpu::sort(parallel, {.keys = kernels::array_of(keys), .sorted_keys = keys.data()});
  Guesses guesses{std::vector<std::uint64_t>(keys.size()), std::vector<float>(keys.size())};
  std::ranges::transform(keys, guesses.rows.begin(), kernels::key_row);
  std::ranges::transform(keys, guesses.scores.begin(), kernels::key_value);
  return guesses;
}

}  // namespace hrxdb::jobs
