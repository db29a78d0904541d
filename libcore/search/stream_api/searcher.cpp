// Implements GpuSearcher and GpuResults of hrxdb/gpu.h.
#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/names.h"
#include "search/reentrancy_guard.h"
#include "search/request.h"
#include "search/results_builder.h"
#include "search/stream_api/impl.h"

namespace hrxdb {
namespace {

void expect_fitting(const GpuMatrix& queries, const GpuSearchOptions& options, const GpuCorpus& corpus) {
  check_k(options.k);
  check_bounds(options.bounds);
  if (queries.rows != 0 && queries.columns != corpus.dims()) {
    throw usage_error(fmt::format("each query has {} values, but each row of the corpus has {}",
                                  queries.columns, corpus.dims()));
  }
  const bool packed = corpus.impl().encoding == backend::Encoding::kBits;
  if (options.metric == Metric::kMaxSim) throw usage_error("the maxsim metric runs only on the CPU");
  if (kernels::encoding_for(options.metric) != corpus.impl().encoding) {
    throw usage_error(fmt::format("the metric is {}, but the corpus holds {}", name_of(options.metric),
                                  packed ? "packed bits" : "numbers"),
                      "GpuCorpus::load_bits() is for the hamming metric, and load() for the others");
  }
  if (packed && value_bytes(queries.dtype) != 1) {
    throw usage_error(
        fmt::format("the queries hold {} values, but packed bits are u8 or i8", name_of(queries.dtype)));
  }
  if (options.excluded != nullptr) expect_same_gpu(corpus.gpu(), options.excluded->gpu(), "excluded rows");
}

const char* problem_of(GpuStatus status) {
  switch (status) {
    case GpuStatus::kNotFinite: return "query has NaN or infinity, but values must be finite";
    case GpuStatus::kZero: return "query is all zeros, so it has no cosine";
    default: return "a score is too large for FP32";
  }
}

template <typename T>
std::vector<T> fetch(const GpuResults::Impl& results, const T* on_device, std::size_t count) {
  std::vector<T> values(count);
  results.gpu.impl().api->download(values.data(), on_device, count * sizeof(T), results.ready.get());
  return values;
}

}  // namespace

struct GpuSearcher::Impl {
  GpuCorpus corpus;
  std::unique_ptr<backend::StreamSearcher> searcher;
  bool is_busy = false;
};

GpuSearcher::GpuSearcher(GpuCorpus corpus, const GpuSearcherOptions& options) {
  const DeviceOptions given{.memory_bytes = options.workspace_bytes,
                            .sketch = options.sketch,
                            .schedule = options.schedule,
                            .warn = options.warn};
  auto searcher = corpus.gpu().impl().api->make_searcher(corpus.impl().segments, corpus.dims(), given);
  impl_ = std::make_unique<Impl>(Impl{std::move(corpus), std::move(searcher)});
}

GpuSearcher::GpuSearcher(GpuSearcher&&) noexcept = default;
GpuSearcher& GpuSearcher::operator=(GpuSearcher&&) noexcept = default;
GpuSearcher::~GpuSearcher() = default;

const GpuCorpus& GpuSearcher::corpus() const { return impl_->corpus; }

void GpuSearcher::reserve(std::size_t query_count, std::uint64_t k) {
  const ReentrancyGuard guard{impl_->is_busy};
  check_k(k);
  k = std::min(k, corpus().rows());
  expect_count(query_count, "queries");
  expect_count(k, "hits in a list");
  if (query_count != 0) impl_->searcher->reserve(query_count, static_cast<std::uint32_t>(k));
}

void GpuSearcher::search(const GpuMatrix& queries, const GpuSearchOptions& options, GpuResults& results,
                         GpuStream stream) {
  const ReentrancyGuard guard{impl_->is_busy};
  const GpuMatrix given = checked(queries, "queries");
  expect_fitting(given, options, corpus());
  expect_same_gpu(corpus().gpu(), results.impl().gpu, "results");
  backend::StreamSearch search{.metric = options.metric, .rows = options.rows, .bounds = options.bounds};
  if (options.excluded != nullptr) {
    search.excluded = options.excluded->words();
    search.excluded_words = kernels::mask_words(options.excluded->corpus_rows());
  }
  results.impl().fill(given.rows, std::min(options.k, corpus().rows()), stream,
                      [&](const auto& hits) { impl_->searcher->search(given, search, hits, stream); });
}

void GpuResults::Impl::shape(std::uint64_t query_count, std::uint64_t width) {
  expect_count(query_count, "queries");
  expect_count(width, "hits in a list");
  expect_count(query_count * width, "hits", kMaxGpuRoom);
  if (query_count > query_room || query_count * width > hit_room) {
    const std::uint64_t lists = std::max(query_count, query_room);
    const std::uint64_t room = std::max(query_count * width, hit_room);
    *this = {gpu, ready};
    // The wider values come first, so that all are aligned.
    memory = gpu.impl().api->allocate((lists + room) * (sizeof(std::uint64_t) + sizeof(float)));
    hits.rows = static_cast<std::uint64_t*>(memory.get());
    hits.counts = hits.rows + room;
    hits.scores = reinterpret_cast<float*>(hits.counts + lists);
    hits.statuses = reinterpret_cast<GpuStatus*>(hits.scores + room);
    query_room = lists;
    hit_room = room;
  }
  hits.queries = static_cast<std::uint32_t>(query_count);
  hits.width = static_cast<std::uint32_t>(width);
}

GpuResults::GpuResults(const Gpu& gpu, std::size_t query_count, std::uint64_t k)
    : impl_{std::make_unique<Impl>(Impl{gpu, gpu.impl().api->make_event()})} {
  impl_->shape(query_count, k);
  impl_->shape(0, 0);
}

GpuResults::GpuResults(GpuResults&&) noexcept = default;
GpuResults& GpuResults::operator=(GpuResults&&) noexcept = default;
GpuResults::~GpuResults() = default;

GpuHits GpuResults::hits() const {
  const kernels::HitArrays& own = impl_->hits;
  return {own.queries, own.width, own.rows, own.scores, own.counts, own.statuses};
}

GpuEvent GpuResults::ready() const { return impl_->ready.get(); }

void GpuResults::download(Results& results) const {
  const GpuHits own = hits();
  const std::vector statuses = fetch(*impl_, own.statuses, own.queries);
  const std::vector counts = fetch(*impl_, own.counts, own.queries);
  const std::vector rows = fetch(*impl_, own.rows, own.queries * own.width);
  const std::vector scores = fetch(*impl_, own.scores, own.queries * own.width);

  ResultsBuilder out{results};
  for (std::size_t query = 0; query < own.queries; ++query) {
    if (statuses[query] != GpuStatus::kOk) {
      out.add_error(problem_of(statuses[query]));
      continue;
    }
    const std::span room = out.make_room(counts[query]);
    for (std::size_t i = 0; i < room.size(); ++i) {
      room[i] = {rows[query * own.width + i], scores[query * own.width + i]};
    }
    out.add_in_place(room);
  }
  out.finish();
}

}  // namespace hrxdb
