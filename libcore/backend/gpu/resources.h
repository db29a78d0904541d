// Owners for what the GPU runtime hands out, and its errors as exceptions.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

#include "backend/gpu/memory_tracker.h"
#include "kernels/gpu/launch.h"
#include "kernels/gpu/vendor/runtime.h"

namespace hrxdb::gpu {

// Tests the result of a call whose failure the caller handles. It clears the runtime's last error, which the
// next launch would otherwise report as its own.
bool succeeded(hipError_t status);

// A deleter for std::unique_ptr. It ignores failure, as a destructor cannot report one.
template <auto kRelease>
struct Releaser {
  template <typename Handle>
  void operator()(Handle handle) const {
    succeeded(kRelease(handle));
  }
};

template <typename Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<kRelease>>;

// Memory that only ever grows.
template <Memory kWhere>
class Buffer {
 public:
  // Returns room for `count` values. Growing loses the contents.
  template <typename T = std::byte>
  T* hold(std::size_t count) {
    if (count * sizeof(T) > bytes()) {
      block_.reset();
      block_ = allocate_block(kWhere, count * sizeof(T));
    }
    return static_cast<T*>(block_.get());
  }

  [[nodiscard]] std::size_t bytes() const { return block_ ? block_.get_deleter().bytes : 0; }

 private:
  MemoryBlock block_;
};

using DeviceBuffer = Buffer<Memory::kDevice>;
using PinnedBuffer = Buffer<Memory::kPinnedHost>;

using Event = Owned<hipEvent_t, hipEventDestroy>;

// An event on the current device, for ordering only: it records no time.
Event make_event();

// An ordered queue of work on one device. Making one also makes that device the thread's current one.
class Stream {
 public:
  explicit Stream(int ordinal);

  // Makes the device current for the calling thread, and returns what kernels are queued on.
  [[nodiscard]] Queue enter() const;
  // Waits for all queued work, and throws if any of it failed.
  void finish() const;

  // Calls queue_work() with its work going to the stream `other`, ordered after the work of earlier such
  // calls.
  template <typename Work>
  void on(void* other, const Work& queue_work) {
    borrow(other);
    try {
      queue_work();
    } catch (...) {
      hand_back();
      throw;
    }
    hand_back();
  }
  // Waits for the work that went to other streams.
  void catch_up() const;

  void fill_with_zeros(void* device, std::size_t bytes) const;

  template <typename T>
  void upload(T* device, const T* host, std::size_t count) const {
    check(hipMemcpyAsync(device, host, count * sizeof(T), hipMemcpyHostToDevice, current_),
          "copy to the GPU");
  }
  template <typename T>
  void download(T* host, const T* device, std::size_t count) const {
    check(hipMemcpyAsync(host, device, count * sizeof(T), hipMemcpyDeviceToHost, current_),
          "copy from the GPU");
  }

  void copy(void* to, const void* from, std::size_t bytes) const {
    check(hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, current_), "copy on the GPU");
  }

  // Runs queue_work() between two events, waits, and returns the seconds that the device took.
  template <typename Work>
  double time(Work queue_work) const {
    const Event start = mark();
    queue_work();
    return seconds_between(start, mark());
  }

 private:
  void borrow(void* other);
  void hand_back();
  [[nodiscard]] Event mark() const;
  [[nodiscard]] double seconds_between(const Event& start, const Event& end) const;

  int ordinal_;
  unsigned processors_;
  unsigned max_blocks_;
  Owned<hipStream_t, hipStreamDestroy> own_;
  hipStream_t current_ = nullptr;
  Event handed_back_;
};

// Whether the device's memory is the host's, as on Strix Halo.
bool is_integrated(int ordinal);

// The bytes that can still be allocated on the current device within its budget, counting those of idle
// corpora that could be evicted.
std::size_t free_device_bytes();

}  // namespace hrxdb::gpu
