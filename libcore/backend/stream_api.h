// The interface that a GPU back end implements for hrxdb/gpu.h, which works on the caller's own device memory
// and streams. The caller has already checked every argument and filled in every stride.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "backend/byte_rows.h"
#include "backend/engine.h"
#include "backend/primitives.h"
#include "hrxdb/gpu_types.h"
#include "kernels/contract/hit_arrays.h"

namespace hrxdb::backend {

// One segment of a GpuCorpus, fully uploaded.
struct StreamSegment {
  std::shared_ptr<Resident> resident;  // Of the back end's own type.
  GpuSegment view;
  RowStats row_stats;
};

// GpuSearchOptions in plain values.
struct StreamSearch {
  Metric metric = Metric::kCosine;
  const std::uint64_t* excluded = nullptr;  // A bitmap on the GPU, or null.
  std::uint64_t excluded_words = 0;
  RowRange rows;
  ScoreBounds bounds;
};

class StreamSearcher {
 public:
  virtual ~StreamSearcher() = default;

  virtual void reserve(std::size_t query_count, std::uint32_t k) = 0;
  // There must be at least one query. k is the width of `hits`.
  virtual void search(const GpuMatrix& queries, const StreamSearch& options, const kernels::HitArrays& hits,
                      GpuStream stream) = 0;
};

class StreamPrimitives : public Primitives {
 public:
  // The operations that `work` calls go to the caller's stream.
  virtual void on(GpuStream stream, const std::function<void()>& work) = 0;

  virtual void reserve(std::uint64_t values) = 0;
  virtual void reserve_top_k(std::size_t rows, std::uint32_t k) = 0;

  virtual void top_k(const GpuMatrix& scores, const kernels::HitArrays& hits) = 0;
  // Like histogram(), but the bin edges are values rather than their ranks (order-preserving integer keys).
  virtual void histogram_between(const Array& values, const Array& edges, std::uint64_t* counts) = 0;
  // Converts ranks back to values, in place, as the 64-bit type of the same kind as `type`.
  virtual void widen_ranks(std::uint64_t* ranks, std::uint64_t count, kernels::Scalar type) = 0;
};

// Callable from any thread.
class StreamApi {
 public:
  virtual ~StreamApi() = default;

  virtual void set_budget(std::uint64_t bytes) = 0;
  [[nodiscard]] virtual std::uint64_t used_bytes() = 0;

  // Filled with zeros.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  virtual void fill_with_zeros(void* device, std::size_t bytes, GpuStream stream) = 0;
  // upload() and download() wait until the copy is done.
  virtual void upload(void* device, const void* host, std::size_t bytes, GpuStream stream) = 0;
  virtual void download(void* host, const void* device, std::size_t bytes, GpuEvent after) = 0;

  // The returned pointer owns a GpuEvent.
  virtual std::shared_ptr<void> make_event() = 0;
  virtual void record(GpuEvent event, GpuStream stream) = 0;
  virtual void await(GpuEvent event, GpuStream stream) = 0;

  // Takes the result of Backend::load(), and waits until its rows are uploaded.
  virtual StreamSegment open(std::shared_ptr<Resident> loaded, Encoding encoding) = 0;
  // Uses the caller's rows in place. Throws if they are not on this GPU, or if their padding is not zero.
  virtual StreamSegment adopt(const GpuMatrix& vectors, GpuStream stream,
                              std::shared_ptr<const void> owner) = 0;
  virtual void gather(std::span<const GpuSegment> segments, std::uint32_t dims, const GpuGather& job,
                      GpuStream stream) = 0;

  // These set or clear the rows' bits in a bitmap of `size` bits. Rows beyond its end are ignored.
  virtual void mark_device_rows(const std::uint64_t* rows, std::uint64_t count, std::uint64_t* words,
                                std::uint64_t size, GpuStream stream) = 0;
  virtual void mark_host_rows(std::span<const std::uint64_t> rows, bool marked, std::uint64_t* words,
                              std::uint64_t size, GpuStream stream) = 0;

  virtual std::unique_ptr<StreamSearcher> make_searcher(std::span<const StreamSegment> segments,
                                                        std::uint32_t dims, const DeviceOptions& options) = 0;
  virtual std::unique_ptr<StreamPrimitives> make_primitives() = 0;
};

}  // namespace hrxdb::backend
