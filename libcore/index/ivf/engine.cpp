#include "index/ivf/engine.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/stopwatch.h"
#include "index/ivf/host_ranker.h"
#include "index/ivf/router.h"
#include "search/placement.h"

namespace hrxdb::index::ivf {
namespace {

using backend::Batch;
using backend::HitLists;
using backend::ListScanner;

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
        parallel_{options.threads},
        router_{sections_, device, options, parallel_},
        scanner_{std::move(scanner)},
        host_{sections_.lists, index.dims(), exact(), parallel_} {}

  [[nodiscard]] std::size_t preferred_batch() const override { return kBatchQueries; }

  void report(SearchStats& stats) const override {
    exact().report(stats);
    stats.kernel = "ivf-flat";
    if (scanner_) scanner_->report(stats);
    stats.seconds["choose_lists"] = route_seconds_;
    stats.seconds["scan_lists"] = scan_seconds_;
  }

 private:
  [[nodiscard]] Effort settle(Effort effort, std::uint64_t k) const override {
    const std::uint32_t lists = sections_.shape.lists;
    return {std::min(effort.probes != 0 ? effort.probes : default_probes(lists), lists),
            std::clamp(effort.rerank != 0 ? effort.rerank : default_rerank(k), k, file().rows())};
  }

  [[nodiscard]] bool can_widen(Effort effort) const override {
    return effort.probes < sections_.shape.lists / kWidening;
  }

  void search_index(const Batch& batch, Effort effort, HitLists lists) override {
    const std::size_t step = std::max<std::size_t>(kMaxPartProbes / effort.probes, 1);
    for (std::size_t first = 0; first < batch.count; first += step) {
      scan(batch.part(first, std::min(step, batch.count - first), file().dims()), effort,
           lists.from(first, batch.k));
    }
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

  const Sections sections_;
  Parallel parallel_;
  Router router_;
  std::unique_ptr<ListScanner> scanner_;  // Null for a flat index on the CPU.
  HostRanker host_;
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
