// Chooses the device for an IVF index. If that device does not hold the rows, the host reranks its
// candidates.
#include "search/list_search.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backend/assigner.h"
#include "backend/forwarding_engine.h"
#include "backend/gpu/sizes.h"
#include "search/engines/engines.h"
#include "search/placement.h"
#include "search/reranker.h"

namespace hrxdb {
namespace {

using backend::HitLists;
using backend::ListBatch;

constexpr std::size_t kPartCandidates = 1 << 20;
constexpr std::size_t kTaskCandidates = 1 << 12;
constexpr std::size_t kTaskQueries = 64;
// A search through the index is about this many times less work than an exact one. Device `auto` uses this to
// judge whether a GPU is worth starting.
constexpr std::uint64_t kTypicalSaving = 16;

// Scores the candidates on the host, for a scanner of product codes that lacks the rows.
class HostReranking final : public backend::ListScanner {
 public:
  HostReranking(std::unique_ptr<ListScanner> scanner, backend::Engine& exact, std::uint32_t dims,
                unsigned threads)
      : scanner_{std::move(scanner)}, exact_{exact}, dims_{dims}, parallel_{threads} {}

  void search(const ListBatch& batch, HitLists lists) override {
    for (std::size_t first = 0; first < batch.batch.count; first += candidates_.query_count()) {
      candidates_.clear();
      take_estimated(batch, first);
      const backend::Batch part = batch.batch.part(first, candidates_.query_count(), dims_);
      candidates_.score(exact_, part);
      const std::size_t tasks = candidates_.rows.size() / kTaskCandidates + 1;
      parallel_.for_each(part.count, kernels::ceil_div(part.count, tasks), [&](std::size_t query, unsigned) {
        const std::vector<Hit> hits = candidates_.best(part, query, part.k);
        std::ranges::copy(hits, &lists.hits[(first + query) * part.k]);
        lists.counts[first + query] = hits.size();
      });
    }
  }

  [[nodiscard]] bool has_values() const override { return true; }
  void report(SearchStats& stats) const override { scanner_->report(stats); }

 private:
  // Collects the candidates of the queries from `first` on, until there are about kPartCandidates.
  void take_estimated(const ListBatch& batch, std::size_t first) {
    const std::size_t count =
        std::clamp<std::size_t>(kPartCandidates / batch.depth, 1, batch.batch.count - first);
    ListBatch part{batch.batch.part(first, count, dims_), batch.probes_each, batch.probes_of(first).data(),
                   batch.scales + first, batch.depth};
    part.batch.k = batch.depth;
    estimated_.resize(count * batch.depth);
    counts_.resize(count);
    scanner_->search(part, {estimated_, counts_});
    for (std::size_t query = 0; query < count; ++query) {
      for (const Hit& hit : std::span{estimated_}.subspan(query * batch.depth, counts_[query]))
        candidates_.rows.push_back(hit.row);
      candidates_.end_query();
    }
  }

  const std::unique_ptr<ListScanner> scanner_;
  backend::Engine& exact_;
  const std::uint32_t dims_;
  Parallel parallel_;
  std::vector<Hit> estimated_;
  std::vector<std::uint64_t> counts_;
  Reranker candidates_;
};

// Scores the candidates on the host, for a scanner of a flat index that has only a sketch of the rows.
class SketchedLists final : public backend::ListScanner {
 public:
  SketchedLists(std::unique_ptr<ListScanner> scanner, const backend::Source& source,
                const DeviceOptions& options)
      : scanner_{std::move(scanner)},
        engine_{engines::rescoring(source, std::make_unique<ListNominator>(*this),
                                   backend::Encoding::kSketch8, options)} {}

  [[nodiscard]] bool chooses_lists() const override { return true; }
  [[nodiscard]] bool has_values() const override { return true; }

  void search(const ListBatch& batch, HitLists lists) override {
    probes_each_ = batch.probes_each;
    engine_->search(batch.batch, lists);
  }

  void report(SearchStats& stats) const override { engine_->report(stats); }

 private:
  struct ListNominator final : backend::Nominator {
    explicit ListNominator(SketchedLists& lists) : owner{lists} {}

    void nominate(const backend::Batch& batch, HitLists lists, std::span<float> ceilings) override {
      owner.scanner_->search({batch, owner.probes_each_}, lists);
      for (std::size_t query = 0; query < batch.count; ++query)
        ceilings[query] = ceiling_of(lists, query, batch.k);
    }
    [[nodiscard]] bool sees_all_rows() const override { return false; }
    [[nodiscard]] backend::RowStats row_stats() const override { return {}; }  // The index has them.
    void report(SearchStats& stats) const override { owner.scanner_->report(stats); }

    SketchedLists& owner;
  };

  const std::unique_ptr<ListScanner> scanner_;
  const std::unique_ptr<backend::Engine> engine_;
  std::size_t probes_each_ = 0;
};

// Searches the centroids on the CPU. They are too few to split among threads, so each thread has its own
// engine and takes some of the queries.
class QueriesByThread final : public backend::ForwardingEngine {
 public:
  QueriesByThread(std::shared_ptr<backend::Resident> rows, std::uint32_t dims,
                  const DeviceOptions& one_thread, unsigned threads)
      : ForwardingEngine{rows->make_engine(one_thread)},
        rows_{std::move(rows)},
        dims_{dims},
        options_{one_thread},
        parallel_{threads} {}

  void search(const backend::Batch& batch, HitLists lists) override {
    parallel_.for_each_slice(batch.count, kTaskQueries, [&](Slice slice, unsigned thread) {
      if (thread != 0 && !others_[thread]) others_[thread] = rows_->make_engine(options_);
      Engine& own = thread == 0 ? inner() : *others_[thread];
      own.search(batch.part(slice.begin, slice.size(), dims_), lists.from(slice.begin, batch.k));
    });
  }

 private:
  const std::shared_ptr<backend::Resident> rows_;
  const std::uint32_t dims_;
  const DeviceOptions options_;
  Parallel parallel_;
  std::vector<std::unique_ptr<Engine>> others_{parallel_.size()};
};

// The options for the two exact engines (corpus and centroids) that share a GPU with the lists. Each gets an
// eighth of the user's budget, but at least enough for one query, so that any budget that holds the index
// works.
DeviceOptions beside_lists(DeviceOptions options, std::uint32_t dims) {
  if (options.memory_bytes != 0)
    options.memory_bytes = std::max(options.memory_bytes / 8, 2 * gpu::least_workspace_bytes(dims));
  return options;
}

std::unique_ptr<backend::Engine> place_centroids(const Device& device, const backend::Source& centroids,
                                                 const DeviceOptions& options) {
  DeviceOptions own = device.is_cpu() ? options : beside_lists(options, centroids.dims);
  own.expected_metric = Metric::kCosine;
  if (device.is_cpu()) own.threads = 1;
  std::shared_ptr<backend::Resident> rows = device.backend->load(centroids, device.ordinal, own);
  if (!device.is_cpu()) return rows->make_engine(own);
  return std::make_unique<QueriesByThread>(std::move(rows), centroids.dims, own, options.threads);
}

// Makes the CPU engine for exact scores. If `device` is a GPU, its schedule and budget are not passed on.
std::unique_ptr<backend::Engine> place_on_host(const Device& device, const Corpus& corpus,
                                               DeviceOptions options) {
  if (!device.is_cpu()) options = {.threads = options.threads, .warn = options.warn};
  options.expected_queries = 0;
  return place_on("cpu", source_of(corpus), {}, options).engine;
}

}  // namespace

ListEngines place_lists(const Corpus& corpus, const backend::InvertedLists& lists,
                        const DeviceOptions& options, const std::function<void()>& before_gpu) {
  DeviceOptions as_if_exact = options;
  as_if_exact.expected_queries /= kTypicalSaving;
  return with_cpu_fallback(options, repays_gpu(corpus, as_if_exact), [&](const std::string& names) {
    const Device device = first_device(names, options);
    if (!device.is_cpu()) before_gpu();
    ListEngines engines{.device = device.name};
    const backend::Source source = source_of(corpus);
    engines.lists = device.backend->make_list_scanner(
        lists, {source, [&] { return device.load(source, options); }, device.holds(source)}, device.ordinal,
        options);
    engines.exact = engines.lists->rows()
                        ? engines.lists->rows()->make_engine(beside_lists(options, corpus.dims()))
                        : place_on_host(device, corpus, options);
    if (!engines.lists->has_values() && lists.code_bytes == 0) {
      engines.lists = std::make_unique<SketchedLists>(std::move(engines.lists), source, options);
    } else if (!engines.lists->has_values()) {
      engines.lists = std::make_unique<HostReranking>(std::move(engines.lists), *engines.exact, corpus.dims(),
                                                      options.threads);
    }
    if (!engines.lists->chooses_lists())
      engines.centroids =
          place_centroids(device, backend::source_of(lists.centroids, corpus.dims()), options);
    return engines;
  });
}

}  // namespace hrxdb
