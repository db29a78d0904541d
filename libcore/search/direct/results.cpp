#include <algorithm>
#include <vector>

#include "search/direct/impl.h"
#include "search/results_builder.h"

namespace hrxdb {
namespace {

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
  results.gpu.impl().direct->download(values.data(), on_device, count * sizeof(T), results.ready.get());
  return values;
}

}  // namespace

void GpuResults::Impl::shape(std::uint64_t query_count, std::uint64_t width) {
  expect_count(query_count, "queries");
  expect_count(width, "hits in a list");
  expect_count(query_count * width, "hits", kMaxDirectRoom);
  if (query_count > query_room || query_count * width > hit_room) {
    const std::uint64_t lists = std::max(query_count, query_room);
    const std::uint64_t room = std::max(query_count * width, hit_room);
    *this = {gpu, ready};
    // The wider values come first, so that all are aligned.
    memory = gpu.impl().direct->allocate((lists + room) * (sizeof(std::uint64_t) + sizeof(float)));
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
    : impl_{std::make_unique<Impl>(Impl{gpu, gpu.impl().direct->make_event()})} {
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
