// What hrxdb/gpu.h asks of a GPU: direct work on the caller's memory and streams. Every argument has been
// checked, and every stride is given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "backend/byte_rows.h"
#include "backend/engine.h"
#include "backend/primitives.h"
#include "hrxdb/gpu.h"
#include "kernels/contract/hit_arrays.h"

namespace hrxdb::backend {

// One segment of a GpuCorpus, whose rows have arrived.
struct DirectSegment {
  std::shared_ptr<Resident> resident;  // Of the back end's own type.
  GpuSegment view;
  Census census;
};

class DirectSearcher {
 public:
  virtual ~DirectSearcher() = default;

  virtual void reserve(std::size_t query_count, std::uint32_t k) = 0;
  // There is at least one query. The k is the width of the hits.
  virtual void search(const GpuMatrix& queries, const GpuSearchOptions& options,
                      const kernels::HitArrays& hits, GpuStream stream) = 0;
};

class DirectPrimitives : public Primitives {
 public:
  // The operations that `work` calls go to the caller's stream.
  virtual void on(GpuStream stream, const std::function<void()>& work) = 0;

  virtual void reserve(std::uint64_t values) = 0;
  virtual void reserve_top_k(std::size_t rows, std::uint32_t k) = 0;

  virtual void top_k(const GpuMatrix& scores, const kernels::HitArrays& hits) = 0;
  // As histogram(), with edges that are values instead of ranks.
  virtual void histogram_between(const Array& values, const Array& edges, std::uint64_t* counts) = 0;
  // Replaces ranks with their values, as the 64-bit type of their kind.
  virtual void widen_ranks(std::uint64_t* ranks, std::uint64_t count, kernels::Scalar type) = 0;
};

// Callable from any thread.
class Direct {
 public:
  virtual ~Direct() = default;

  virtual void set_budget(std::uint64_t bytes) = 0;
  [[nodiscard]] virtual std::uint64_t used_bytes() = 0;

  // Filled with zeros.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  virtual void fill_with_zeros(void* device, std::size_t bytes, GpuStream stream) = 0;
  // Both wait.
  virtual void upload(void* device, const void* host, std::size_t bytes, GpuStream stream) = 0;
  virtual void download(void* host, const void* device, std::size_t bytes, GpuEvent after) = 0;

  // Holds a GpuEvent.
  virtual std::shared_ptr<void> make_event() = 0;
  virtual void record(GpuEvent event, GpuStream stream) = 0;
  virtual void await(GpuEvent event, GpuStream stream) = 0;

  // Takes what Backend::load() gave, and waits for its rows.
  virtual DirectSegment open(std::shared_ptr<Resident> loaded, Form form) = 0;
  // Throws if the rows are not this GPU's, or their padding is not zero.
  virtual DirectSegment adopt(const GpuMatrix& vectors, GpuStream stream,
                              std::shared_ptr<const void> owner) = 0;
  virtual void gather(std::span<const GpuSegment> segments, std::uint32_t dims, const GpuGather& job,
                      GpuStream stream) = 0;

  // Each sets or clears the rows' bits in a set of `size`, and passes over rows beyond that.
  virtual void mark_device_rows(const std::uint64_t* rows, std::uint64_t count, std::uint64_t* words,
                                std::uint64_t size, GpuStream stream) = 0;
  virtual void mark_host_rows(std::span<const std::uint64_t> rows, bool marked, std::uint64_t* words,
                              std::uint64_t size, GpuStream stream) = 0;

  virtual std::unique_ptr<DirectSearcher> make_searcher(std::span<const DirectSegment> segments,
                                                        std::uint32_t dims, const DeviceOptions& options) = 0;
  virtual std::unique_ptr<DirectPrimitives> make_primitives() = 0;
};

}  // namespace hrxdb::backend
