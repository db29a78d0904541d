#include "index/ivf/engine.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/stopwatch.h"
#include "index/ivf/host_ranker.h"
#include "index/ivf/router.h"
#include "search/placement.h"

namespace hrxdb::index::ivf {
namespace {

using backend::Batch;
using backend::HitLists;
using backend::ListScanner;

constexpr std::uint32_t kWidening = 4;
constexpr std::size_t kBatchQueries = 16384;
constexpr std::size_t kMaxPartProbes = 1 << 21;
// For `auto`: about how much less work a search is than an exact one.
constexpr std::uint64_t kTypicalSaving = 16;

std::uint64_t default_rerank(std::uint64_t k) { return 4 * k + 60; }

class Engine final : public IndexEngine {
 public:
  Engine(const File& index, const Sections& sections, const Device& device,
         std::unique_ptr<ListScanner> scanner, std::unique_ptr<backend::Engine> rows,
         const DeviceOptions& options)
      : IndexEngine{index, device.name, std::move(rows)},
        sections_{sections},
        pool_{options.threads},
        router_{sections_, device, options, pool_},
        scanner_{std::move(scanner)},
        host_{sections_.lists, index.dims(), exact(), pool_} {}

  [[nodiscard]] std::size_t preferred_batch() const override { return kBatchQueries; }

  void report(SearchStats& stats) const override {
    exact().report(stats);
    stats.kernel = "ivf-flat";
    if (scanner_) scanner_->report(stats);
    stats.seconds["choose_lists"] = route_seconds_;
    stats.seconds["scan_lists"] = scan_seconds_;
  }

 private:
  void search_index(const Batch& given, Effort effort, HitLists lists) override {
    Batch batch = given;
    batch.rows = batch.rows & RowRange{0, file().rows()};
    if (batch.rows.empty()) batch.rows = {0, 0};
    if (effort.probes == 0) effort.probes = default_probes(sections_.shape.lists);
    effort.probes = std::min(effort.probes, sections_.shape.lists);
    effort.rerank =
        std::clamp(effort.rerank != 0 ? effort.rerank : default_rerank(batch.k), batch.k, file().rows());

    const std::vector<std::size_t> short_queries = probe(batch, effort, lists);
    if (!short_queries.empty()) widen(batch, short_queries, effort, lists);
  }

  // Returns the queries whose lists are short for want of candidates.
  //
  // Only the bounds on the better side are applied at first. A hit that the other bound then cuts off shows
  // that the candidates reached far enough.
  std::vector<std::size_t> probe(const Batch& batch, Effort effort, HitLists lists) {
    Batch open = batch;
    if (batch.bounds != nullptr) {
      open_bounds_.assign(batch.bounds, batch.bounds + batch.count);
      for (ScoreBounds& bounds : open_bounds_) {
        bounds = kernels::lower_is_better(batch.metric) ? ScoreBounds{.min = bounds.min}
                                                        : ScoreBounds{.max = bounds.max};
      }
      open.bounds = open_bounds_.data();
    }
    const std::size_t step = std::max<std::size_t>(kMaxPartProbes / effort.probes, 1);
    for (std::size_t first = 0; first < batch.count; first += step) {
      scan(open.part(first, std::min(step, batch.count - first), file().dims()), effort,
           lists.from(first, batch.k));
    }

    std::vector<std::size_t> short_queries;
    for (std::size_t query = 0; query < batch.count; ++query) {
      const std::span hits = lists.hits.subspan(query * batch.k, lists.counts[query]);
      const auto end = std::ranges::partition_point(hits, [&, band = batch.band(query)](const Hit& hit) {
        return band.admits(kernels::oriented(batch.metric, hit.score));
      });
      lists.counts[query] = end - hits.begin();
      if (end == hits.end() && hits.size() < batch.k) short_queries.push_back(query);
    }
    return short_queries;
  }

  void scan(const Batch& batch, Effort effort, HitLists lists) {
    const Stopwatch route_watch;
    backend::ListBatch routed = router_.route(batch, effort.probes);
    routed.depth = static_cast<std::uint32_t>(effort.rerank);
    route_seconds_ += route_watch.seconds();

    const Stopwatch scan_watch;
    if (scanner_ && scanner_->rows()) {
      scanner_->search(routed, lists);
    } else {
      host_.search(routed, scanner_.get(), lists);
    }
    scan_seconds_ += scan_watch.seconds();
  }

  // Searches those queries again with more of everything, and in the end exactly.
  void widen(const Batch& batch, std::span<const std::size_t> queries, Effort effort, HitLists lists) {
    const std::size_t dims = file().dims();
    std::vector<float> values;
    std::vector<ScoreBounds> bounds;
    for (const std::size_t query : queries) {
      values.insert(values.end(), batch.queries + query * dims, batch.queries + (query + 1) * dims);
      if (batch.bounds != nullptr) bounds.push_back(batch.bounds[query]);
    }
    Batch again = batch;
    again.queries = values.data();
    again.count = queries.size();
    again.bounds = batch.bounds != nullptr ? bounds.data() : nullptr;

    std::vector<Hit> hits(again.count * batch.k);
    std::vector<std::uint64_t> counts(again.count);
    if (effort.probes < sections_.shape.lists / kWidening) {
      search_index(again, {effort.probes * kWidening, effort.rerank * kWidening}, {hits, counts});
    } else {
      exact().search(again, {hits, counts});
    }
    for (std::size_t i = 0; i < queries.size(); ++i) {
      lists.counts[queries[i]] = counts[i];
      std::copy_n(&hits[i * batch.k], counts[i], &lists.hits[queries[i] * batch.k]);
    }
  }

  const Sections sections_;
  ThreadPool pool_;
  Router router_;
  std::unique_ptr<ListScanner> scanner_;  // Null for a flat index on the CPU.
  HostRanker host_;
  std::vector<ScoreBounds> open_bounds_;
  double route_seconds_ = 0;
  double scan_seconds_ = 0;
};

std::unique_ptr<IndexEngine> make_engine_on(const Device& device, const File& file, const Sections& sections,
                                            const Corpus& corpus, const DeviceOptions& options) {
  if (!device.is_cpu()) sections.check_rows(file);
  auto scanner =
      device.backend->make_list_scanner(sections.lists, source_of(corpus), device.ordinal, options);
  DeviceOptions exact = options;
  std::unique_ptr<backend::Engine> rows;
  if (scanner && scanner->rows()) {
    rows = scanner->rows()->make_engine(beside_index(options, corpus.dims()));
  } else {
    if (!device.is_cpu()) exact = {.device = "cpu", .threads = options.threads, .warn = options.warn};
    exact.device = "cpu";
    exact.expected_queries = 0;
    rows = place(corpus, exact).engine;
  }
  return std::make_unique<Engine>(file, sections, device, std::move(scanner), std::move(rows), options);
}

}  // namespace

std::uint32_t default_probes(std::uint32_t lists) {
  return std::min(std::max(static_cast<std::uint32_t>(std::sqrt(lists)) / 2, 8U), lists);
}

std::unique_ptr<IndexEngine> make_engine(const File& file, const Corpus& corpus,
                                         const DeviceOptions& options) {
  const Sections sections{file};
  DeviceOptions sized = options;
  sized.expected_queries /= kTypicalSaving;
  const Device device = choose_device(corpus, sized);
  try {
    return make_engine_on(device, file, sections, corpus, options);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kData || options.device != "auto") throw;
  }
  return make_engine_on(Device::cpu(options.threads), file, sections, corpus, options);
}

}  // namespace hrxdb::index::ivf
