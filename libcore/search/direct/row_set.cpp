#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "search/direct/impl.h"

namespace hrxdb {
namespace {

std::size_t bytes_for(std::uint64_t rows) {
  expect_count(rows, "rows in a set", kMaxDirectRoom);
  return kernels::mask_words(rows) * sizeof(std::uint64_t);
}

void mark(const GpuRowSet& set, std::span<const std::uint64_t> rows, bool marked, GpuStream stream) {
  if (const auto last = std::ranges::max_element(rows); last != rows.end() && *last >= set.corpus_rows()) {
    throw data_error(fmt::format("row {} is out of range: the set is for {} rows", *last, set.corpus_rows()));
  }
  set.gpu().impl().direct->mark_host_rows(rows, marked, set.words(), set.corpus_rows(), stream);
}

}  // namespace

GpuRowSet::GpuRowSet(const Gpu& gpu, std::uint64_t corpus_rows)
    : gpu_{gpu}, corpus_rows_{corpus_rows}, words_{gpu.impl().direct->allocate(bytes_for(corpus_rows))} {}

void GpuRowSet::add(const GpuResults& results, GpuStream stream) {
  expect_same_gpu(gpu_, results.impl().gpu, "results");
  const GpuHits hits = results.hits();
  gpu_.impl().direct->await(results.ready(), stream);
  gpu_.impl().direct->mark_device_rows(hits.rows, hits.queries * hits.width, words(), corpus_rows_, stream);
}

void GpuRowSet::add(std::span<const std::uint64_t> rows, GpuStream stream) {
  mark(*this, rows, true, stream);
}

void GpuRowSet::remove(std::span<const std::uint64_t> rows, GpuStream stream) {
  mark(*this, rows, false, stream);
}

void GpuRowSet::clear(GpuStream stream) {
  gpu_.impl().direct->fill_with_zeros(words(), bytes_for(corpus_rows_), stream);
}

void GpuRowSet::assign(const RowSet& rows, GpuStream stream) {
  clear(stream);
  const std::span given = rows.bitmap() ? std::span{*rows.bitmap()} : std::span<const std::uint64_t>{};
  gpu_.impl().direct->upload(words(), given.data(), std::min(given.size_bytes(), bytes_for(corpus_rows_)),
                             stream);
}

}  // namespace hrxdb
