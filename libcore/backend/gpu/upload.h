// Copies a corpus to the device in the background, from the first row to the last.
//
// One thread cannot read memory as fast as the bus takes it, and the runtime's own staging of pageable
// memory is ten times slower than pinned. So several threads each fill a pinned buffer and send it.
// Uploads to one device go in the order of their start, as more threads than cores only slow each other.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/engine.h"
#include "backend/gpu/resources.h"
#include "backend/segments.h"
#include "base/stopwatch.h"
#include "base/thread_pool.h"
#include "kernels/gpu/layout.h"

namespace hrxdb::gpu {

class UploadQueue;

class Upload {
 public:
  // Sends the `picked` rows or, if there are none, all. They, `source` and the memory of `rows` must outlive
  // it.
  Upload(const backend::Source& source, std::span<const std::uint64_t> picked, const Rows& rows, int ordinal,
         const DeviceOptions& options);
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload();

  // Waits until at least `wanted` leading rows are on the device, and returns how many are.
  // Throws what stopped the upload, if anything did.
  std::uint32_t wait_for(std::uint32_t wanted);

  // The time from when this upload left the queue until its latest rows arrived.
  [[nodiscard]] double seconds() const;

 private:
  friend class UploadQueue;

  // What one thread sends its chunks with.
  struct Sender {
    std::optional<Stream> stream;
    PinnedBuffer buffer;
    bool is_fresh = true;  // Whether it has yet to send a chunk of the present upload.
  };

  // Sends every chunk, on the threads of the pool. It never throws.
  void run(std::vector<Sender>& senders);
  void send_chunk(std::size_t index, Sender& sender);
  void stage_picked(RowRun chunk, std::byte* staged) const;

  const backend::Source& source_;
  const backend::Segments segments_{source_.segments};
  const std::span<const std::uint64_t> picked_;
  const bool has_budget_;
  const Rows rows_;
  const int ordinal_;
  const std::uint32_t chunk_rows_;
  const Parallel parallel_;
  const std::shared_ptr<UploadQueue> queue_;
  std::atomic<bool> is_cancelled_ = false;

  mutable std::mutex mutex_;
  std::condition_variable progress_;
  std::vector<bool> has_arrived_;   // For each chunk.
  std::size_t leading_chunks_ = 0;  // How many have arrived with none missing before them.
  Stopwatch stopwatch_;
  double seconds_ = 0;
  std::exception_ptr failure_;
};

// Copies any other large array, which may be a mapped file, and waits. The runtime is never given cause to
// pin it: AMD's is slow to pin mapped files, and has been reported to stall on large ones.
void upload_unpinned(const Stream& stream, void* device, const void* host, std::size_t bytes);

// Makes room for the values in `buffer`, and copies them there with upload_unpinned().
template <typename Value>
Value* copy_to(DeviceBuffer& buffer, const Stream& stream, std::span<const Value> values) {
  auto* device = buffer.hold<Value>(values.size());
  upload_unpinned(stream, device, values.data(), values.size_bytes());
  return device;
}

// Throws a device error if a GPU cannot number this many rows.
void expect_row_count(std::uint64_t rows);

}  // namespace hrxdb::gpu
