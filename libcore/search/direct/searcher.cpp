#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "search/direct/impl.h"
#include "search/request.h"
#include "search/turn.h"

namespace hrxdb {
namespace {

void expect_fitting(const GpuMatrix& queries, const GpuSearchOptions& options, const GpuCorpus& corpus) {
  check_k(options.k);
  check_bounds(options.bounds);
  if (queries.rows != 0 && queries.columns != corpus.dims()) {
    throw usage_error(fmt::format("each query has {} values, but each row of the corpus has {}",
                                  queries.columns, corpus.dims()));
  }
  const bool packed = corpus.impl().form == backend::Form::kBits;
  if (backend::form_for(options.metric) != corpus.impl().form) {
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

}  // namespace

struct GpuSearcher::Impl {
  GpuCorpus corpus;
  std::unique_ptr<backend::DirectSearcher> searcher;
  bool is_busy = false;
};

GpuSearcher::GpuSearcher(GpuCorpus corpus, const GpuSearcherOptions& options) {
  const DeviceOptions given{.memory_bytes = options.workspace_bytes,
                            .sketch = options.sketch,
                            .schedule = options.schedule,
                            .warn = options.warn};
  auto searcher = corpus.gpu().impl().direct->make_searcher(corpus.impl().segments, corpus.dims(), given);
  impl_ = std::make_unique<Impl>(Impl{std::move(corpus), std::move(searcher)});
}

GpuSearcher::GpuSearcher(GpuSearcher&&) noexcept = default;
GpuSearcher& GpuSearcher::operator=(GpuSearcher&&) noexcept = default;
GpuSearcher::~GpuSearcher() = default;

const GpuCorpus& GpuSearcher::corpus() const { return impl_->corpus; }

void GpuSearcher::reserve(std::size_t query_count, std::uint64_t k) {
  const Turn turn{impl_->is_busy};
  check_k(k);
  k = std::min(k, corpus().rows());
  expect_count(query_count, "queries");
  expect_count(k, "hits in a list");
  if (query_count != 0) impl_->searcher->reserve(query_count, static_cast<std::uint32_t>(k));
}

void GpuSearcher::search(const GpuMatrix& queries, const GpuSearchOptions& options, GpuResults& results,
                         GpuStream stream) {
  const Turn turn{impl_->is_busy};
  const GpuMatrix given = checked(queries, "queries");
  expect_fitting(given, options, corpus());
  expect_same_gpu(corpus().gpu(), results.impl().gpu, "results");
  results.impl().fill(given.rows, std::min(options.k, corpus().rows()), stream,
                      [&](const auto& hits) { impl_->searcher->search(given, options, hits, stream); });
}

}  // namespace hrxdb
