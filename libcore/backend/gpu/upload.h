// Copies a corpus to the device in the background, from the first row to the last.
//
// One thread cannot read memory as fast as the bus takes it, and the runtime's own staging of pageable
// memory is ten times slower than pinned. So several threads each fill a pinned buffer and send it.
// Uploads to one device go in the order of their start, as more threads than cores only slow each other.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <future>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "backend/engine.h"
#include "backend/gpu/resources.h"
#include "base/stopwatch.h"
#include "kernels/gpu/layout.h"

namespace hrxdb::gpu {

class Upload {
 public:
  // `source` and the memory of `rows` must outlive the upload. `chunk_rows` is 0 to choose.
  Upload(const backend::Source& source, const Rows& rows, int ordinal, unsigned threads,
         std::uint32_t chunk_rows);
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload();

  // Waits until at least `wanted` leading rows are on the device, and returns how many are.
  // Throws what stopped the upload, if anything did.
  std::uint32_t wait_for(std::uint32_t wanted);

  // From its turn until the latest rows arrived.
  [[nodiscard]] double seconds() const;

 private:
  void send_chunks(int ordinal);
  RowRun claim_chunk();
  void pass_on_turn();
  void note_arrival(RowRun chunk);

  const backend::Source& source_;
  const Rows rows_;
  const std::uint32_t chunk_rows_;
  std::promise<void> all_claimed_;
  const std::shared_future<void> turn_;  // The last upload's all_claimed_.

  mutable std::mutex mutex_;
  std::condition_variable progress_;
  std::uint32_t claimed_ = 0;
  std::set<std::uint32_t> under_way_;  // The first rows of the chunks that are claimed and have not arrived.
  Stopwatch stopwatch_;
  double seconds_ = 0;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
  bool cancelled_ = false;
  bool has_passed_on_ = false;
};

// Copies any other large array, which may be a mapped file, and waits. The runtime is never given cause to
// pin it: AMD's is slow to pin mapped files, and has been reported to stall on large ones.
void upload_unpinned(const Stream& stream, void* device, const void* host, std::size_t bytes);

}  // namespace hrxdb::gpu
