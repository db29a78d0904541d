// What is behind the classes of hrxdb/gpu.h, and the checks that they share.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "backend/direct.h"
#include "hrxdb/gpu.h"
#include "search/device.h"

namespace hrxdb {

// Of a segment's rows, a batch's queries, a list's hits or a column's values.
inline constexpr std::uint64_t kMaxDirectCount = INT32_MAX;
// Of what only memory limits. No GPU holds so many, and their size in bytes cannot overflow.
inline constexpr std::uint64_t kMaxDirectRoom = std::uint64_t{1} << 56;

struct Gpu::Impl {
  Device device;
  std::shared_ptr<backend::Direct> direct;
};

struct GpuCorpus::Impl {
  // Numbers the segment's rows after those so far.
  void append(backend::DirectSegment segment);

  Gpu gpu;
  std::uint32_t dims = 0;
  backend::Form form = backend::Form::kNumbers;
  std::uint64_t rows = 0;
  std::vector<backend::DirectSegment> segments;
  std::vector<GpuSegment> views;
};

struct GpuResults::Impl {
  // Shapes the hits for the next search, growing them if need be.
  void shape(std::uint64_t query_count, std::uint64_t width);
  // Shapes them, and has queue_work(hits) fill them, if there are any queries. A failure leaves none.
  template <typename Work>
  void fill(std::uint64_t query_count, std::uint64_t width, GpuStream stream, const Work& queue_work) {
    try {
      shape(query_count, width);
      if (query_count != 0) queue_work(hits);
      gpu.impl().direct->record(ready.get(), stream);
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
void expect_count(std::uint64_t count, std::string_view what, std::uint64_t most = kMaxDirectCount);
void expect_pointer(const void* pointer, std::size_t alignment, std::string_view what);
void expect_same_gpu(const Gpu& own, const Gpu& other, std::string_view what);
// Returns the matrix with its stride given.
GpuMatrix checked(GpuMatrix matrix, std::string_view what);

}  // namespace hrxdb
