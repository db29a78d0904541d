#include "backend/gpu/resources.h"

#include <fmt/format.h>

#include <utility>

#include "backend/gpu/ledger.h"
#include "backend/out_of_memory.h"
#include "base/errors.h"

namespace hrxdb::gpu {

void check(hipError_t status, const char* action) {
  if (status == hipSuccess) return;
  static_cast<void>(hipGetLastError());  // Or the next finish() would report it again.
  const std::string message =
      fmt::format("{}: cannot {}: {}", kBackendName, action, hipGetErrorString(status));
  if (status == hipErrorOutOfMemory) throw backend::OutOfMemory(message);
  throw device_error(message);
}

void check_launches() { check(hipGetLastError(), "launch a kernel"); }

Event make_event() {
  hipEvent_t event = nullptr;
  check(hipEventCreateWithFlags(&event, hipEventDisableTiming), "create an event");
  return Event{event};
}

Stream::Stream(int ordinal) : ordinal_{ordinal} {
  check(hipSetDevice(ordinal), "select the device");
  int processors = 0;
  check(hipDeviceGetAttribute(&processors, hipDeviceAttributeMultiprocessorCount, ordinal),
        "query the device");
  processors_ = static_cast<unsigned>(processors);
  check(hipStreamCreateWithFlags(&current_, hipStreamNonBlocking), "create a stream");
  own_.reset(current_);
}

Queue Stream::enter() const {
  check(hipSetDevice(ordinal_), "select the device");
  return {current_, processors_};
}

void Stream::finish() const {
  const hipError_t launched = hipGetLastError();
  check(hipStreamSynchronize(current_), "finish its work");
  check(launched, "launch a kernel");
}

void Stream::borrow(void* other) {
  static_cast<void>(enter());
  current_ = static_cast<hipStream_t>(other);
  if (!handed_back_) handed_back_ = make_event();
  check(hipStreamWaitEvent(current_, handed_back_.get(), 0), "order its work");
}

void Stream::hand_back() {
  check(hipEventRecord(handed_back_.get(), std::exchange(current_, own_.get())), "record an event");
  check_launches();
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

std::size_t free_device_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(hipMemGetInfo(&free, &total), "query the device's memory");
  return Ledger::of_current_device().spare_bytes(free);
}

}  // namespace hrxdb::gpu
