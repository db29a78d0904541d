#include "backend/gpu/resources.h"

#include <fmt/format.h>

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

Stream::Stream(int ordinal) : ordinal_{ordinal} {
  check(hipSetDevice(ordinal), "select the device");
  int processors = 0;
  check(hipDeviceGetAttribute(&processors, hipDeviceAttributeMultiprocessorCount, ordinal),
        "query the device");
  processors_ = static_cast<unsigned>(processors);
  hipStream_t stream = nullptr;
  check(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), "create a stream");
  stream_.reset(stream);
}

Queue Stream::enter() const {
  check(hipSetDevice(ordinal_), "select the device");
  return {stream_.get(), processors_};
}

void Stream::finish() const {
  const hipError_t launched = hipGetLastError();
  check(hipStreamSynchronize(stream_.get()), "finish its work");
  check(launched, "launch a kernel");
}

void Stream::fill_with_zeros(void* device, std::size_t bytes) const {
  if (bytes != 0) check(hipMemsetAsync(device, 0, bytes, stream_.get()), "clear memory");
}

Stream::Event Stream::mark() const {
  hipEvent_t created = nullptr;
  check(hipEventCreate(&created), "create an event");
  Event event{created};
  check(hipEventRecord(created, stream_.get()), "record an event");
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
  return free;
}

}  // namespace hrxdb::gpu
