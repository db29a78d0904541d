// Wraps the GPU runtime's streams, events and queries, and turns its errors into exceptions.
#include "backend/gpu/resources.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend/engine.h"
#include "backend/gpu/memory_tracker.h"
#include "base/allowance.h"
#include "base/errors.h"

namespace hrxdb::gpu {
namespace {

unsigned attribute_of(int ordinal, decltype(hipDeviceAttributeIntegrated) attribute) {
  int value = 0;
  check(hipDeviceGetAttribute(&value, attribute, ordinal), "query the device");
  return static_cast<unsigned>(value);
}

}  // namespace

bool succeeded(hipError_t status) {
  if (status != hipSuccess) static_cast<void>(hipGetLastError());
  return status == hipSuccess;
}

void check(hipError_t status, const char* action) {
  if (succeeded(status)) return;
  const std::string message =
      fmt::format("{}: cannot {}: {}", kBackendName, action, hipGetErrorString(status));
  if (status == hipErrorOutOfMemory) throw backend::OutOfMemory(message);
  throw device_error(message);
}

Event make_event() {
  hipEvent_t event = nullptr;
  check(hipEventCreateWithFlags(&event, hipEventDisableTiming), "create an event");
  return Event{event};
}

Stream::Stream(int ordinal)
    : ordinal_{ordinal},
      processors_{attribute_of(ordinal, hipDeviceAttributeMultiprocessorCount)},
      max_blocks_{attribute_of(ordinal, hipDeviceAttributeMaxGridDimX)} {
  check(hipSetDevice(ordinal), "select the device");
  check(hipStreamCreateWithFlags(&current_, hipStreamNonBlocking), "create a stream");
  own_.reset(current_);
}

Queue Stream::enter() const {
  check(hipSetDevice(ordinal_), "select the device");
  return {current_, processors_, max_blocks_};
}

void Stream::finish() const { check(hipStreamSynchronize(current_), "finish its work"); }

void Stream::borrow(void* other) {
  static_cast<void>(enter());
  current_ = static_cast<hipStream_t>(other);
  if (!handed_back_) handed_back_ = make_event();
  check(hipStreamWaitEvent(current_, handed_back_.get(), 0), "order its work");
}

void Stream::hand_back() {
  check(hipEventRecord(handed_back_.get(), std::exchange(current_, own_.get())), "record an event");
}

void Stream::catch_up() const {
  static_cast<void>(enter());
  if (handed_back_) check(hipEventSynchronize(handed_back_.get()), "finish its work");
}

void Stream::fill_with_zeros(void* device, std::size_t bytes) const {
  if (bytes != 0) check(hipMemsetAsync(device, 0, bytes, current_), "clear memory");
}

Event Stream::mark() const {
  hipEvent_t created = nullptr;
  check(hipEventCreate(&created), "create an event");
  Event event{created};
  check(hipEventRecord(created, current_), "record an event");
  return event;
}

double Stream::seconds_between(const Event& start, const Event& end) const {
  finish();
  float milliseconds = 0;
  check(hipEventElapsedTime(&milliseconds, start.get(), end.get()), "read an event");
  return milliseconds / 1e3;
}

bool is_integrated(int ordinal) { return attribute_of(ordinal, hipDeviceAttributeIntegrated) != 0; }

std::size_t free_device_bytes() {
  int ordinal = 0;
  std::size_t free = 0;
  std::size_t total = 0;
  check(hipGetDevice(&ordinal), "query the device");
  check(hipMemGetInfo(&free, &total), "query the device's memory");
  // An integrated GPU reports the share of RAM that it may map, even if other programs have taken it.
  if (is_integrated(ordinal)) free = std::min<std::size_t>(free, available_memory_bytes());
  return MemoryTracker::of(ordinal).spare_bytes(free);
}

}  // namespace hrxdb::gpu
