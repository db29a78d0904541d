// The internals of the classes in hrxdb/gpu.h, and the argument checks that they share.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "backend/stream_api.h"
#include "hrxdb/gpu.h"
#include "search/device.h"

namespace hrxdb {

// The most rows in a segment, queries in a batch, hits in a list or values in an array.
inline constexpr std::uint64_t kMaxGpuCount = INT32_MAX;
// The cap on counts that only memory limits. It is more than any GPU holds, but small enough that a size in
// bytes cannot overflow.
inline constexpr std::uint64_t kMaxGpuRoom = std::uint64_t{1} << 56;

struct Gpu::Impl {
  Device device;
  std::shared_ptr<backend::StreamApi> api;
};

struct GpuCorpus::Impl {
  // Numbers the segment's rows after those so far.
  void append(backend::StreamSegment segment);

  Gpu gpu;
  std::uint32_t dims = 0;
  backend::Encoding encoding = backend::Encoding::kValues;
  std::uint64_t rows = 0;
  std::vector<backend::StreamSegment> segments;
  std::vector<GpuSegment> views;
};

struct GpuResults::Impl {
  // Sizes the arrays of hits for the next search, allocating if they are too small.
  void shape(std::uint64_t query_count, std::uint64_t width);
  // Calls shape(), then queue_work(hits) if there are any queries, and records the `ready` event. After an
  // exception the results are empty.
  template <typename Work>
  void fill(std::uint64_t query_count, std::uint64_t width, GpuStream stream, const Work& queue_work) {
    try {
      shape(query_count, width);
      if (query_count != 0) queue_work(hits);
      gpu.impl().api->record(ready.get(), stream);
    } catch (...) {
      shape(0, 0);
      throw;
    }
  }

  Gpu gpu;
  std::shared_ptr<void> ready;
  std::shared_ptr<void> memory;
  std::uint64_t query_room = 0;
  std::uint64_t hit_room = 0;
  kernels::HitArrays hits;
};

// Each throws a usage error, in which `what` names the argument.
void expect_count(std::uint64_t count, std::string_view what, std::uint64_t most = kMaxGpuCount);
void expect_pointer(const void* pointer, std::size_t alignment, std::string_view what);
void expect_same_gpu(const Gpu& own, const Gpu& other, std::string_view what);
// Validates a matrix, and returns it with its default stride filled in.
GpuMatrix checked(GpuMatrix matrix, std::string_view what);

}  // namespace hrxdb
