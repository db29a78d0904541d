// Implements GpuCorpus of hrxdb/gpu.h: loads, adopts, concatenates and gathers rows on a GPU.
#include <fmt/core.h>

#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "search/placement.h"
#include "search/request.h"
#include "search/stream_api/impl.h"
#include "store/corpus_impl.h"

namespace hrxdb {
namespace {

using backend::Encoding;

constexpr std::size_t kPaddedValues = 8;

GpuCorpus::Impl load_as(const Gpu& gpu, const Corpus& corpus, Metric metric) {
  corpus.impl().refuse_documents("a GpuCorpus");
  check_options({.metric = metric}, corpus);
  expect_count(corpus.rows(), "rows");
  GpuCorpus::Impl loaded{gpu, corpus.dims(), kernels::encoding_for(metric)};
  if (corpus.rows() == 0) return loaded;
  loaded.append(gpu.impl().api->open(gpu.impl().device.load(source_of(corpus), {.expected_metric = metric}),
                                     loaded.encoding));

  const backend::RowStats& row_stats = loaded.segments.front().row_stats;
  if (row_stats.bad_rows > 0 && !corpus.impl().skip_bad) {
    throw corpus.impl().bad_row_error(row_stats.first_bad_row);
  }
  if (row_stats.bad_rows > 0) {
    warn(corpus.impl().warn, corpus.impl().skipped_rows_warning(row_stats.bad_rows, row_stats.first_bad_row));
  }
  return loaded;
}

void expect_adoptable(const GpuMatrix& vectors) {
  const bool is_float = vectors.dtype == DType::kF16 || vectors.dtype == DType::kF32;
  if (!is_float || vectors.columns == 0 || vectors.columns > kMaxDims) {
    throw usage_error(
        fmt::format("the rows to adopt have {} {} values, but 1 to {} f16 or f32 values are expected",
                    vectors.columns, name_of(vectors.dtype), kMaxDims));
  }
  const std::size_t width = value_bytes(vectors.dtype);
  if (vectors.stride_bytes % (kPaddedValues * width) != 0 || vectors.stride_bytes > kMaxDims * width) {
    throw usage_error(
        fmt::format("the rows to adopt are {} bytes apart, but a multiple of {} up to {} is expected",
                    vectors.stride_bytes, kPaddedValues * width, kMaxDims * width),
        "pad each row with zeros to a multiple of 8 values");
  }
  expect_count(vectors.rows, "rows to adopt");
  if (vectors.rows != 0) expect_pointer(vectors.values, kPaddedValues * width, "rows to adopt");
}

}  // namespace

void GpuCorpus::Impl::append(backend::StreamSegment segment) {
  segment.view.first_row = std::exchange(rows, rows + segment.view.vectors.rows);
  views.push_back(segment.view);
  segments.push_back(std::move(segment));
}

GpuCorpus::GpuCorpus(Impl impl) : impl_{std::make_shared<const Impl>(std::move(impl))} {}

GpuCorpus GpuCorpus::load(const Gpu& gpu, const Corpus& corpus) {
  return GpuCorpus{load_as(gpu, corpus, Metric::kCosine)};
}

GpuCorpus GpuCorpus::load_bits(const Gpu& gpu, const Corpus& corpus) {
  return GpuCorpus{load_as(gpu, corpus, Metric::kHamming)};
}

GpuCorpus GpuCorpus::adopt(const Gpu& gpu, const GpuMatrix& vectors, GpuStream stream,
                           std::shared_ptr<const void> owner) {
  const GpuMatrix rows = checked(vectors, "rows to adopt");
  expect_adoptable(rows);
  Impl adopted{gpu, rows.columns};
  if (rows.rows == 0) return GpuCorpus{std::move(adopted)};
  adopted.append(gpu.impl().api->adopt(rows, stream, std::move(owner)));
  if (const backend::RowStats& row_stats = adopted.segments.front().row_stats; row_stats.bad_rows > 0) {
    throw data_error(fmt::format("adopted row {} holds NaN or infinity, but values must be finite",
                                 row_stats.first_bad_row));
  }
  return GpuCorpus{std::move(adopted)};
}

GpuCorpus GpuCorpus::concatenate(std::span<const GpuCorpus> parts) {
  if (parts.empty()) throw usage_error("there are no corpora to concatenate, but at least one is expected");
  Impl whole{parts.front().gpu(), parts.front().dims(), parts.front().impl().encoding};
  for (const GpuCorpus& part : parts) {
    expect_same_gpu(whole.gpu, part.gpu(), "rows to concatenate");
    if (part.impl().encoding != whole.encoding)
      throw usage_error("packed bits and numbers cannot be concatenated");
    if (whole.dims == 0) whole.dims = part.dims();
    if (part.dims() != 0 && part.dims() != whole.dims) {
      throw data_error(fmt::format("a corpus to concatenate has {} dimensions, but the first has {}",
                                   part.dims(), whole.dims));
    }
    for (const backend::StreamSegment& segment : part.impl().segments) whole.append(segment);
  }
  return GpuCorpus{std::move(whole)};
}

const Gpu& GpuCorpus::gpu() const { return impl_->gpu; }
std::uint64_t GpuCorpus::rows() const { return impl_->rows; }
std::uint32_t GpuCorpus::dims() const { return impl_->dims; }
std::span<const GpuSegment> GpuCorpus::segments() const { return impl_->views; }

void GpuCorpus::gather(const GpuGather& job, GpuStream stream) const {
  const bool packed = impl_->encoding == Encoding::kBits;
  if (packed ? job.dtype != DType::kU8 || job.normalize
             : job.dtype != DType::kF32 && job.dtype != DType::kF16) {
    throw usage_error(packed ? "packed bits are gathered as u8, and cannot be normalised"
                             : fmt::format("the rows are to be gathered as {}, but f32 or f16 is expected",
                                           name_of(job.dtype)));
  }
  GpuGather given = job;
  given.stride_bytes =
      checked({job.values, job.dtype, job.count, dims(), job.stride_bytes}, "gathered rows").stride_bytes;
  if (job.count == 0) return;
  expect_pointer(job.rows, sizeof *job.rows, "rows to gather");
  gpu().impl().api->gather(segments(), dims(), given, stream);
}

}  // namespace hrxdb
