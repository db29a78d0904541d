// The GPU's StreamApi, which serves callers that have their own streams and device buffers.
#include "backend/gpu/backend.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend/gpu/memory_tracker.h"
#include "backend/gpu/resident.h"
#include "base/errors.h"
#include "kernels/gpu/stream_api.h"

namespace hrxdb::gpu {
namespace {

using backend::StreamSegment;

StreamSegment segment_of(std::shared_ptr<GpuResident> resident) {
  const backend::RowStats row_stats = resident->row_stats();
  const Rows& rows = resident->rows();
  GpuMatrix vectors{rows.halves, DType::kF16, rows.count, rows.dims};
  if (rows.wide != nullptr) vectors = {rows.wide, DType::kF32, rows.count, rows.dims};
  if (rows.packed != nullptr) vectors = {rows.packed, DType::kU8, rows.count, rows.dims};
  vectors.stride_bytes = rows.pitch * value_bytes(vectors.dtype);
  const GpuSegment view{vectors, rows.squares, 0, resident->is_borrowed() ? rows.count : padded_rows(rows)};
  return {std::move(resident), view, row_stats};
}

class GpuStreamApi final : public backend::StreamApi {
 public:
  explicit GpuStreamApi(int ordinal) : ordinal_{ordinal}, stream_{ordinal} {}

  void set_budget(std::uint64_t bytes) override { MemoryTracker::of(ordinal_).set_budget(bytes); }
  std::uint64_t used_bytes() override { return MemoryTracker::of(ordinal_).used_bytes(); }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    static_cast<void>(stream_.enter());
    const auto buffer = std::make_shared<DeviceBuffer>();
    stream_.fill_with_zeros(buffer->hold(bytes), bytes);
    stream_.finish();
    return {buffer, buffer->hold(bytes)};
  }

  void fill_with_zeros(void* device, std::size_t bytes, GpuStream stream) override {
    if (bytes != 0) check(hipMemsetAsync(device, 0, bytes, queue_on(stream).stream), "clear memory");
  }

  void upload(void* device, const void* host, std::size_t bytes, GpuStream stream) override {
    if (bytes != 0)
      check(hipMemcpyAsync(device, host, bytes, hipMemcpyHostToDevice, queue_on(stream).stream),
            "copy to the GPU");
    finish(stream);
  }

  void download(void* host, const void* device, std::size_t bytes, GpuEvent after) override {
    static_cast<void>(stream_.enter());
    check(hipEventSynchronize(static_cast<hipEvent_t>(after)), "finish its work");
    if (bytes != 0) stream_.download(static_cast<char*>(host), static_cast<const char*>(device), bytes);
    stream_.finish();
  }

  std::shared_ptr<void> make_event() override {
    static_cast<void>(stream_.enter());
    return gpu::make_event();
  }
  void record(GpuEvent event, GpuStream stream) override {
    check(hipEventRecord(static_cast<hipEvent_t>(event), queue_on(stream).stream), "record an event");
  }
  void await(GpuEvent event, GpuStream stream) override {
    check(hipStreamWaitEvent(queue_on(stream).stream, static_cast<hipEvent_t>(event), 0), "order its work");
  }

  StreamSegment open(std::shared_ptr<backend::Resident> loaded, Encoding encoding) override {
    // This pointer shares ownership with `loaded`, so the corpus counts as in use while any searcher holds
    // it.
    const std::shared_ptr<GpuResident> resident{
        loaded, &static_cast<GpuResident&>(resident_for(*loaded, encoding, {}))};
    StreamSegment segment = segment_of(resident);
    if (!resident->is_borrowed()) MemoryTracker::of(ordinal_).keep(loaded, *resident);
    return segment;
  }

  StreamSegment adopt(const GpuMatrix& vectors, GpuStream stream,
                      std::shared_ptr<const void> owner) override {
    finish(stream);
    const auto* first = static_cast<const std::byte*>(vectors.values);
    if (!holds(first) || !holds(first + vectors.rows * vectors.stride_bytes - 1)) {
      throw usage_error(fmt::format("the {} rows to adopt are not all in the memory of {}:{}", vectors.rows,
                                    kBackendName, ordinal_),
                        "Corpus::from_memory takes rows on the host");
    }
    void* values = const_cast<void*>(vectors.values);
    const Rows rows{.halves = vectors.dtype == DType::kF16 ? static_cast<std::uint16_t*>(values) : nullptr,
                    .wide = vectors.dtype == DType::kF32 ? static_cast<float*>(values) : nullptr,
                    .count = static_cast<std::uint32_t>(vectors.rows),
                    .dims = vectors.columns,
                    .pitch = static_cast<std::uint32_t>(vectors.stride_bytes / value_bytes(vectors.dtype))};
    expect_zero_padding(rows);
    return segment_of(std::make_shared<GpuResident>(rows, std::move(owner), ordinal_));
  }

  void gather(std::span<const GpuSegment> segments, std::uint32_t dims, const GpuGather& job,
              GpuStream stream) override {
    const Queue queue = queue_on(stream);
    for (const GpuSegment& segment : segments)
      gather_segment(queue, segment, &segment == &segments.back(), job);
    if (segments.empty()) gather_segment(queue, {{.columns = dims}}, true, job);
  }

  void mark_device_rows(const std::uint64_t* rows, std::uint64_t count, std::uint64_t* words,
                        std::uint64_t size, GpuStream stream) override {
    mark_rows(queue_on(stream), rows, count, {words, size});
  }

  void mark_host_rows(std::span<const std::uint64_t> rows, bool marked, std::uint64_t* words,
                      std::uint64_t size, GpuStream stream) override {
    const Queue queue = queue_on(stream);
    for (InlineRows listed; !rows.empty(); rows = rows.subspan(listed.count)) {
      listed.count = static_cast<std::uint32_t>(std::min<std::size_t>(rows.size(), InlineRows::kRoom));
      std::copy_n(rows.begin(), listed.count, listed.rows);
      mark_rows(queue, listed, {words, size, marked});
    }
  }

  std::unique_ptr<backend::StreamSearcher> make_searcher(std::span<const StreamSegment> segments,
                                                         std::uint32_t dims,
                                                         const DeviceOptions& options) override {
    return make_stream_searcher(segments, dims, ordinal_, options);
  }
  std::unique_ptr<backend::StreamPrimitives> make_primitives() override {
    return make_stream_primitives(ordinal_);
  }

 private:
  [[nodiscard]] Queue queue_on(GpuStream stream) const {
    Queue queue = stream_.enter();
    queue.stream = static_cast<hipStream_t>(stream);
    return queue;
  }
  void finish(GpuStream stream) const {
    check(hipStreamSynchronize(queue_on(stream).stream), "finish its work");
  }

  [[nodiscard]] bool holds(const void* address) const {
    hipPointerAttribute_t attributes{};
    return succeeded(hipPointerGetAttributes(&attributes, address)) && attributes.device == ordinal_;
  }

  void expect_zero_padding(const Rows& rows) const {
    DeviceBuffer memory;
    std::uint32_t first = UINT32_MAX;
    auto* on_device = memory.hold<std::uint32_t>(1);
    stream_.upload(on_device, &first, 1);
    find_unpadded_row(stream_.enter(), rows, on_device);
    stream_.download(&first, on_device, 1);
    stream_.finish();
    if (first == UINT32_MAX) return;
    throw data_error(fmt::format("adopted row {} has more than zeros between its {} values and the next row",
                                 first, rows.dims),
                     "clear the buffer before it is filled");
  }

  const int ordinal_;
  const Stream stream_;
};

}  // namespace

std::shared_ptr<backend::StreamApi> GpuBackend::make_stream_api(int ordinal) {
  return std::make_shared<GpuStreamApi>(ordinal);
}

}  // namespace hrxdb::gpu
