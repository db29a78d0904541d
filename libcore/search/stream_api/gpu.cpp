// Implements Gpu and GpuRowSet of hrxdb/gpu.h, and the argument checks that all its classes share.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "search/stream_api/impl.h"

namespace hrxdb {
namespace {

std::size_t bytes_for(std::uint64_t rows) {
  expect_count(rows, "rows in a set", kMaxGpuRoom);
  return kernels::mask_words(rows) * sizeof(std::uint64_t);
}

void mark(const GpuRowSet& set, std::span<const std::uint64_t> rows, bool marked, GpuStream stream) {
  if (const auto last = std::ranges::max_element(rows); last != rows.end() && *last >= set.corpus_rows()) {
    throw data_error(fmt::format("row {} is out of range: the set is for {} rows", *last, set.corpus_rows()));
  }
  set.gpu().impl().api->mark_host_rows(rows, marked, set.words(), set.corpus_rows(), stream);
}

}  // namespace

Gpu::Gpu(const std::string& name) {
  if (name == "cpu" || name == "auto" || name.find(',') != std::string::npos) {
    throw usage_error(fmt::format("the GPU is \"{}\", but gpu, cuda[:N] or hip[:N] is expected", name));
  }
  Device device = find_devices(name, 1).front();
  std::shared_ptr<backend::StreamApi> api = device.backend->make_stream_api(device.ordinal);
  impl_ = std::make_shared<const Impl>(Impl{std::move(device), std::move(api)});
}

const std::string& Gpu::name() const { return impl_->device.name; }
int Gpu::ordinal() const { return impl_->device.ordinal; }
void Gpu::set_budget(std::uint64_t bytes) const { impl_->api->set_budget(bytes); }
std::uint64_t Gpu::used_bytes() const { return impl_->api->used_bytes(); }

void expect_count(std::uint64_t count, std::string_view what, std::uint64_t most) {
  if (count <= most) return;
  throw usage_error(fmt::format("there are {} {}, but a GPU takes at most {} at once", count, what, most));
}

void expect_pointer(const void* pointer, std::size_t alignment, std::string_view what) {
  if (pointer != nullptr && reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0) return;
  throw usage_error(fmt::format("the address of the {} is {}, but a GPU's, at a multiple of {}, is expected",
                                what, pointer, alignment));
}

void expect_same_gpu(const Gpu& own, const Gpu& other, std::string_view what) {
  if (own.name() == other.name()) return;
  throw usage_error(fmt::format("the {} are on {}, but the work is on {}", what, other.name(), own.name()));
}

GpuMatrix checked(GpuMatrix matrix, std::string_view what) {
  const std::size_t bytes = value_bytes(matrix.dtype);
  if (matrix.stride_bytes == 0) matrix.stride_bytes = matrix.columns * bytes;
  if (matrix.stride_bytes < matrix.columns * bytes || matrix.stride_bytes % bytes != 0) {
    throw usage_error(
        fmt::format("the stride of the {} is {} bytes, but a multiple of {} from {} up is expected", what,
                    matrix.stride_bytes, bytes, matrix.columns * bytes));
  }
  if (matrix.rows != 0 && matrix.columns != 0) expect_pointer(matrix.values, bytes, what);
  return matrix;
}

GpuRowSet::GpuRowSet(const Gpu& gpu, std::uint64_t corpus_rows)
    : gpu_{gpu}, corpus_rows_{corpus_rows}, words_{gpu.impl().api->allocate(bytes_for(corpus_rows))} {}

void GpuRowSet::add(const GpuResults& results, GpuStream stream) {
  expect_same_gpu(gpu_, results.impl().gpu, "results");
  const GpuHits hits = results.hits();
  gpu_.impl().api->await(results.ready(), stream);
  gpu_.impl().api->mark_device_rows(hits.rows, hits.queries * hits.width, words(), corpus_rows_, stream);
}

void GpuRowSet::add(std::span<const std::uint64_t> rows, GpuStream stream) {
  mark(*this, rows, true, stream);
}

void GpuRowSet::remove(std::span<const std::uint64_t> rows, GpuStream stream) {
  mark(*this, rows, false, stream);
}

void GpuRowSet::clear(GpuStream stream) {
  gpu_.impl().api->fill_with_zeros(words(), bytes_for(corpus_rows_), stream);
}

void GpuRowSet::assign(const RowSet& rows, GpuStream stream) {
  clear(stream);
  const std::span given = rows.bitmap() ? std::span{*rows.bitmap()} : std::span<const std::uint64_t>{};
  gpu_.impl().api->upload(words(), given.data(), std::min(given.size_bytes(), bytes_for(corpus_rows_)),
                          stream);
}

}  // namespace hrxdb
