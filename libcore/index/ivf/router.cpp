#include "index/ivf/router.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/assigner.h"
#include "backend/gpu/sizes.h"

namespace hrxdb::index::ivf {
namespace {

using kernels::kCodewords;

constexpr std::size_t kTaskQueries = 64;

struct Extent {
  double length = 0;
  float largest = 0;
};

Extent extent_of(std::span<const float> values) {
  // Several sums at once are quicker, and their order is as fixed as one's.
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

double reach_of(const backend::InvertedLists& lists, std::uint32_t dims) {
  double reach = 0x1p-100;  // No scaled value may overflow.
  for (std::uint32_t subspace = 0; subspace < lists.code_bytes; ++subspace) {
    std::array<double, kCodewords> sums{};
    const std::size_t end = kernels::subspace_begin(subspace + 1, lists.code_bytes, dims);
    for (std::size_t i = kernels::subspace_begin(subspace, lists.code_bytes, dims); i < end; ++i) {
      for (std::size_t word = 0; word < kCodewords; ++word) {
        sums[word] += std::abs(lists.codebook[i * kCodewords + word]);
      }
    }
    reach = std::max(reach, std::ranges::max(sums));
  }
  return reach;
}

// The one of its family whose score gives the base of an estimate.
Metric routing_metric(Metric metric) {
  return kernels::is_cosine(metric)      ? Metric::kCosine
         : kernels::is_euclidean(metric) ? Metric::kL2Squared
                                         : metric;
}

}  // namespace

DeviceOptions beside_index(DeviceOptions options, std::uint32_t dims) {
  if (options.memory_bytes != 0) {
    options.memory_bytes = std::max(options.memory_bytes / 8, 2 * gpu::least_workspace_bytes(dims));
  }
  return options;
}

Router::Router(const Sections& sections, const Device& device, const DeviceOptions& options,
               Parallel& parallel)
    : sections_{sections},
      dims_{static_cast<std::uint32_t>(sections.centroids.size() / sections.shape.lists)},
      parallel_{parallel},
      engine_per_thread_{device.is_cpu()},
      options_{options},
      reach_{reach_of(sections.lists, dims_)} {
  options_.expected_metric = Metric::kCosine;
  if (engine_per_thread_) {
    options_.threads = 1;
  } else {
    options_ = beside_index(options_, dims_);
  }
  centroids_ = device.backend->load(backend::source_of(sections.centroids, dims_), device.ordinal, options_);
  engine(0);  // Refuses a bad schedule or budget at once.
  for (std::size_t list = 0; list < sections.shape.lists; ++list) {
    lengths_.push_back(extent_of(sections.centroids.subspan(list * dims_, dims_)).length);
  }
}

backend::Engine& Router::engine(unsigned thread) {
  if (!engines_[thread]) engines_[thread] = centroids_->make_engine(options_);
  return *engines_[thread];
}

backend::ListBatch Router::route(const backend::Batch& batch, std::size_t probes) {
  hits_.resize(batch.count * probes);
  counts_.resize(batch.count);
  probes_.resize(batch.count * probes);
  scales_.resize(batch.count);
  const backend::Batch coarse{batch.queries, batch.count, routing_metric(batch.metric), probes};
  const backend::HitLists nearest{hits_, counts_};
  if (!engine_per_thread_) engine(0).search(coarse, nearest);
  parallel_.for_each_slice(batch.count, kTaskQueries, [&](Slice slice, unsigned thread) {
    if (engine_per_thread_) {
      engine(thread).search(coarse.part(slice.begin, slice.size(), dims_), nearest.from(slice.begin, probes));
    }
    for (std::size_t query = slice.begin; query < slice.end; ++query) route_query(coarse, query);
  });
  return {batch, probes, probes_.data(), scales_.data()};
}

void Router::route_query(const backend::Batch& batch, std::size_t query) {
  const bool cosine = batch.metric == Metric::kCosine;
  const Extent extent = extent_of({batch.queries + query * dims_, dims_});
  const double factor = kernels::kLargestEntry / reach_ / (extent.largest > 0 ? extent.largest : 1);
  scales_[query] = {factor, static_cast<float>(1 / factor / (cosine ? extent.length : 1))};

  const std::span probes = std::span{probes_}.subspan(query * batch.k, batch.k);
  std::ranges::fill(probes, kernels::Probe{});
  for (std::size_t i = 0; i < counts_[query]; ++i) {
    const auto [list, score] = hits_[query * batch.k + i];
    const double multiplier = cosine ? lengths_[list] : batch.metric == Metric::kL2Squared ? -0.5 : 1;
    probes[i] = {sections_.starts[list], sections_.starts[list + 1], static_cast<float>(score * multiplier)};
  }
}

}  // namespace hrxdb::index::ivf
