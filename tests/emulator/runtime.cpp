// The emulated device: its identity, launches, streams and events.
#include <chrono>
#include <vector>

#include "calls.h"
#include "fibers.h"
#include "hip/hip_runtime.h"
#include "state.h"

struct EmulatedStream {};
struct EmulatedEvent {
  std::chrono::steady_clock::time_point time;
};

namespace {

using emulator::call;
using emulator::has_fault;
using emulator::plain_call;
using emulator::state;

std::vector<float> tabulate_halves() {
  std::vector<float> values(1 << 16);
  for (std::size_t bits = 0; bits < values.size(); ++bits)
    values[bits] = hrxdb::half_to_float(static_cast<std::uint16_t>(bits));
  return values;
}

const std::vector<float> kHalfTable = tabulate_halves();

// The limits are those of hipModuleLaunchKernel() in AMD's runtime.
hipError_t validate_launch(std::uint64_t blocks, unsigned threads, std::size_t shared_bytes) {
  if (blocks * threads > UINT32_MAX || threads == 0) return hipErrorInvalidConfiguration;
  const bool fits = blocks != 0 && blocks <= static_cast<std::uint64_t>(state().max_blocks) &&
                    threads <= emulator::kMaxThreads && shared_bytes <= emulator::kSharedBytes;
  return fits ? hipSuccess : hipErrorInvalidValue;
}

}  // namespace

const bool emulator::kInexactMatrixCores = has_fault("inexact");
const bool emulator::kBadDotInstruction = has_fault("bad-dot");
const float* const emulator::kHalfValues = kHalfTable.data();

// As a real launch, it leaves its result for hipGetLastError().
void emulator::launch(unsigned blocks, unsigned threads, std::size_t shared_bytes,
                      const std::function<void()>& kernel) {
  constexpr std::size_t kLeastTileBytes = std::size_t{40}
                                          << 10;  // No other kernel asks for so much on short rows.
  static_cast<void>(call([&] {
    if (const hipError_t status = validate_launch(blocks, threads, shared_bytes); status != hipSuccess)
      return status;
    if (blocks > static_cast<unsigned>(state().max_blocks) / 2) ++state().full_launches;
    state().launched_threads += std::uint64_t{blocks} * threads;
    const bool is_empty = shared_bytes >= kLeastTileBytes && has_fault("empty-tiles");
    if (!state().is_dry && !is_empty) run_grid(blocks, threads, shared_bytes, kernel);
    return hipSuccess;
  }));
}

hipError_t hipRuntimeGetVersion(int* version) {
  return plain_call([&] { *version = state().rocm_version * 10'000'000; });
}
hipError_t hipGetDeviceCount(int* count) {
  return call([&] {
    *count = has_fault("hidden") ? 0 : 1;
    return *count == 0 ? hipErrorNoDevice : hipSuccess;
  });
}
hipError_t hipGetDevice(int* ordinal) {
  return plain_call([&] { *ordinal = 0; });
}
hipError_t hipSetDevice(int ordinal) {
  return call([&] { return ordinal == 0 ? hipSuccess : hipErrorNoDevice; });
}
hipError_t hipDeviceSynchronize() {
  return call([] { return has_fault("busy") ? hipErrorNotReady : hipSuccess; });
}
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
  return plain_call([&] { *properties = {"fiber emulator", state().memory_bytes, emulator::kChip}; });
}
hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
  return plain_call([&] {
    switch (attribute) {
      case hipDeviceAttributeMultiprocessorCount: *value = 1; break;
      case hipDeviceAttributeIntegrated: *value = state().is_integrated ? 1 : 0; break;
      case hipDeviceAttributeMaxGridDimX: *value = state().max_blocks; break;
    }
  });
}
hipError_t hipFuncGetAttributes(hipFuncAttributes*, const void*) {
  return call([] { return has_fault("no-code") ? hipErrorNoBinaryForGpu : hipSuccess; });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) {
  return plain_call([&] { *stream = new EmulatedStream; });
}
hipError_t hipStreamSynchronize(hipStream_t) { return hipDeviceSynchronize(); }
hipError_t hipStreamWaitEvent(hipStream_t, hipEvent_t, unsigned) {
  return plain_call([] {});
}
hipError_t hipStreamDestroy(hipStream_t stream) {
  delete stream;
  return plain_call([] {});
}

hipError_t hipEventCreate(hipEvent_t* event) {
  return plain_call([&] { *event = new EmulatedEvent; });
}
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) { return hipEventCreate(event); }
hipError_t hipEventSynchronize(hipEvent_t) { return hipDeviceSynchronize(); }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t) {
  return plain_call([&] { event->time = std::chrono::steady_clock::now(); });
}
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  return plain_call(
      [&] { *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count(); });
}
hipError_t hipEventDestroy(hipEvent_t event) {
  delete event;
  return plain_call([] {});
}
