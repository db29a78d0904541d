// Searches an IVF index:
//
//   choose lists ─▶ estimate their rows' scores ─▶ score the best exactly ─▶ probe more, if hits are too few
//
// The lists are chosen by an exact search of the centroids. A flat index makes no estimates, and finds the
// best of all the rows in the lists.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/stopwatch.h"
#include "base/thread_pool.h"
#include "index/ivf/sections.h"
#include "search/list_search.h"

namespace hrxdb::index::ivf {
namespace {

using backend::Batch;
using backend::HitLists;
using kernels::kCodewords;

constexpr std::size_t kBatchQueries = 16384;
constexpr std::size_t kMaxPartProbes = 1 << 21;
constexpr std::size_t kTaskQueries = 64;

std::uint64_t default_rerank(std::uint64_t k) { return 4 * k + 60; }

struct VectorSize {
  double length = 0;
  float largest = 0;
};

VectorSize size_of(std::span<const float> values) {
  // Several partial sums are quicker than one, and the order of additions is still fixed.
  constexpr std::size_t kSums = 8;
  std::array<double, kSums> squares{};
  std::array<float, kSums> largest{};
  for (std::size_t first = 0; first < values.size(); first += kSums) {
    for (std::size_t i = 0; i < std::min(kSums, values.size() - first); ++i) {
      const float value = values[first + i];
      squares[i] += static_cast<double>(value) * value;
      largest[i] = std::max(largest[i], std::abs(value));
    }
  }
  double sum = 0;
  for (const double part : squares) sum += part;
  return {std::sqrt(sum), std::ranges::max(largest)};
}

// The codebook as the levels of kernels/contract/product_code.h.
struct Levels {
  Levels(const backend::InvertedLists& lists, std::uint32_t dims) {
    if (lists.code_bytes == 0) return;
    largest = kernels::largest_level(lists.code_bytes, dims);
    largest_value = size_of(lists.codebook).largest;
    factor = largest / (largest_value > 0 ? largest_value : 1);
    for (const float value : lists.codebook)
      codebook.push_back(std::isfinite(value) ? kernels::level_of(value, factor) : 0);
  }

  double largest = 0;
  float largest_value = 0;
  double factor = 0;
  std::vector<float> codebook;
};

class IvfEngine final : public IndexEngine {
 public:
  IvfEngine(const File& index, const IvfSections& sections, Levels levels, ListEngines engines,
            unsigned threads)
      : IndexEngine{index, engines.device, std::move(engines.exact)},
        sections_{sections},
        levels_{std::move(levels)},
        centroids_{std::move(engines.centroids)},
        scanner_{std::move(engines.lists)},
        parallel_{threads} {
    for (std::size_t list = 0; list < sections.shape.lists; ++list) {
      lengths_.push_back(size_of(sections.lists.centroids.subspan(list * dims_, dims_)).length);
    }
  }

  [[nodiscard]] std::size_t preferred_batch() const override { return kBatchQueries; }
  [[nodiscard]] bool takes_rows() const override { return scanner_->chooses_lists() && inner().takes_rows(); }

  void report(SearchStats& stats) const override {
    inner().report(stats);
    scanner_->report(stats);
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
    const std::size_t step =
        scanner_->chooses_lists() ? batch.count : std::max<std::size_t>(kMaxPartProbes / effort.probes, 1);
    batch.for_each_part(step, dims_, [&](const Batch& part, std::size_t first) {
      const Stopwatch route_watch;
      if (!scanner_->chooses_lists())
        route({part.queries, part.count, backend::routing_metric(part.metric), effort.probes});
      route_seconds_ += route_watch.seconds();

      const Stopwatch scan_watch;
      const auto depth = static_cast<std::uint32_t>(effort.rerank);
      scanner_->search({part, effort.probes, probes_.data(), scales_.data(), depth},
                       lists.from(first, batch.k));
      scan_seconds_ += scan_watch.seconds();
    });
  }

  // Fills `probes_` with each query's batch.k nearest lists, and `scales_` with the scale of its levels.
  void route(const Batch& batch) {
    hits_.resize(batch.count * batch.k);
    counts_.resize(batch.count);
    probes_.resize(batch.count * batch.k);
    scales_.resize(batch.count);
    centroids_->search(batch, {hits_, counts_});
    parallel_.for_each(batch.count, kTaskQueries,
                       [&](std::size_t query, unsigned) { route_query(batch, query); });
  }

  void route_query(const Batch& batch, std::size_t query) {
    const bool cosine = batch.metric == Metric::kCosine;
    const VectorSize extent = size_of({batch.queries + query * dims_, dims_});
    // The terms of a Euclidean estimate would overflow in the units of a query that is far shorter than the
    // rows.
    const float least = batch.metric == Metric::kL2Squared ? levels_.largest_value * 0x1p-20F : 0;
    const float largest = std::max(extent.largest, least);
    const double factor = levels_.largest / (largest > 0 ? largest : 1);
    const double weight = factor * levels_.factor * (cosine ? extent.length : 1);
    scales_[query] = {factor, batch.metric == Metric::kInnerProduct ? 0 : static_cast<float>(weight)};

    const std::span probes = std::span{probes_}.subspan(query * batch.k, batch.k);
    std::ranges::fill(probes, kernels::Probe{});
    for (std::size_t i = 0; i < counts_[query]; ++i) {
      const auto [list, score] = hits_[query * batch.k + i];
      const double multiplier = cosine ? lengths_[list] : batch.metric == Metric::kL2Squared ? -0.5 : 1;
      probes[i] = {static_cast<std::uint32_t>(list), static_cast<float>(score * multiplier * weight)};
    }
  }

  const IvfSections sections_;
  const std::uint32_t dims_ = file().dims();
  const Levels levels_;
  const std::unique_ptr<backend::Engine> centroids_;
  const std::unique_ptr<backend::ListScanner> scanner_;
  Parallel parallel_;
  std::vector<double> lengths_;  // The Euclidean length of each centroid.

  std::vector<Hit> hits_;
  std::vector<std::uint64_t> counts_;
  std::vector<kernels::Probe> probes_;
  std::vector<kernels::QueryScale> scales_;
  double route_seconds_ = 0;
  double scan_seconds_ = 0;
};

}  // namespace

std::uint32_t default_probes(std::uint32_t lists) {
  return std::min(std::max(static_cast<std::uint32_t>(std::sqrt(lists)) / 2, 8U), lists);
}

std::unique_ptr<IndexEngine> make_engine(const File& file, const Corpus& corpus,
                                         const DeviceOptions& options) {
  const IvfSections sections{file};
  Levels levels{sections.lists, file.dims()};
  backend::InvertedLists lists = sections.lists;
  lists.codebook = levels.codebook;
  ListEngines engines = place_lists(corpus, lists, options, [&] { sections.check_rows(file); });
  return std::make_unique<IvfEngine>(file, sections, std::move(levels), std::move(engines), options.threads);
}

}  // namespace hrxdb::index::ivf
