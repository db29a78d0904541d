// The emulated device: its identity, memory, streams and events.
//
// HRXDB_EMULATOR_FAULT=hidden, no-code or full makes it fail as real ones do. With inexact, its matrix cores
// drop the low bits of their sums. With crowded, most of the memory that it reports free is not to be had.
// With busy, it refuses to allocate or to be waited for.
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "fibers.h"
#include "hip/hip_fp16.h"
#include "hip/hip_runtime_api.h"
#include "matrix_cores.h"

struct EmulatedStream {};
struct EmulatedEvent {
  std::chrono::steady_clock::time_point time;
};

namespace {

constexpr std::size_t kMemoryBytes = std::size_t{1} << 30;
constexpr std::size_t kCrowdedBytes = std::size_t{3} << 20;
constexpr std::size_t kGuardBytes = std::size_t{64} << 10;
constexpr std::size_t kPoisonBytes = std::size_t{4} << 20;

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("HRXDB_EMULATOR_FAULT");
  return fault != nullptr && name == fault;
}

std::vector<float> tabulate_halves() {
  std::vector<float> values(1 << 16);
  for (std::size_t bits = 0; bits < values.size(); ++bits)
    values[bits] = hrxdb::half_to_float(static_cast<std::uint16_t>(bits));
  return values;
}

const std::vector<float> kHalfTable = tabulate_halves();
std::mutex mappings_mutex;
std::map<void*, std::span<char>> mappings;

}  // namespace

const int emulator::kWaveLanes = HRXDB_WAVE_LANES;
const bool emulator::kInexactMatrixCores = has_fault("inexact");
const float* const emulator::kHalfValues = kHalfTable.data();

const char* hipGetErrorString(hipError_t status) {
  constexpr const char* kNames[] = {"no error", "out of memory", "no device",
                                    "no kernel image for the device", "not ready"};
  return kNames[status];
}
hipError_t hipGetLastError() { return hipSuccess; }

hipError_t hipGetDeviceCount(int* count) {
  if (has_fault("hidden")) return hipErrorNoDevice;
  *count = 1;
  return hipSuccess;
}
hipError_t hipGetDevice(int* ordinal) {
  *ordinal = 0;
  return hipSuccess;
}
hipError_t hipSetDevice(int ordinal) { return ordinal == 0 ? hipSuccess : hipErrorNoDevice; }
hipError_t hipDeviceSynchronize() { return has_fault("busy") ? hipErrorNotReady : hipSuccess; }
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
  *properties = {"fiber emulator", kMemoryBytes,
                 HRXDB_WAVE_LANES == 32 ? "gfx1151" : "gfx90a:sramecc+:xnack-"};
  return hipSuccess;
}
hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
  *value = attribute == hipDeviceAttributeMultiprocessorCount ? 1 : 0;
  return hipSuccess;
}
hipError_t hipFuncGetAttributes(hipFuncAttributes*, const void*) {
  return has_fault("no-code") ? hipErrorNoBinaryForGpu : hipSuccess;
}

hipError_t hipMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = has_fault("full") ? 0 : kMemoryBytes;
  *total = kMemoryBytes;
  return hipSuccess;
}

// The memory ends at a page that cannot be touched, and starts out as NaN rather than zero.
hipError_t hipMalloc(void** memory, std::size_t bytes) {
  if (has_fault("busy")) return hipErrorNotReady;
  if (bytes > (has_fault("crowded") ? kCrowdedBytes : kMemoryBytes)) return hipErrorOutOfMemory;
  const std::size_t aligned = (bytes + 15) / 16 * 16;
  const std::size_t usable = (aligned + kGuardBytes - 1) / kGuardBytes * kGuardBytes;
  const std::size_t mapped = usable + 2 * kGuardBytes;
  auto* base = static_cast<char*>(::mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (base == MAP_FAILED || ::mprotect(base + kGuardBytes, usable, PROT_READ | PROT_WRITE) != 0)
    return hipErrorOutOfMemory;
  *memory = base + kGuardBytes + usable - aligned;
  std::memset(*memory, 0xFF, std::min(bytes, kPoisonBytes));
  const std::lock_guard lock{mappings_mutex};
  mappings[*memory] = {base, mapped};
  return hipSuccess;
}

hipError_t hipFree(void* memory) {
  const std::lock_guard lock{mappings_mutex};
  const std::span<char> mapping = mappings.extract(memory).mapped();
  ::munmap(mapping.data(), mapping.size());
  return hipSuccess;
}

hipError_t hipHostMalloc(void** memory, std::size_t bytes, unsigned) { return hipMalloc(memory, bytes); }
hipError_t hipHostFree(void* memory) { return hipFree(memory); }
hipError_t hipHostRegister(void*, std::size_t, unsigned) { return hipSuccess; }
hipError_t hipHostGetDevicePointer(void** device, void* host, unsigned) {
  *device = host;
  return hipSuccess;
}
hipError_t hipHostUnregister(void*) { return hipSuccess; }

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* memory) {
  const std::lock_guard lock{mappings_mutex};
  const bool known = std::ranges::any_of(mappings, [&](const auto& mapping) {
    return memory >= mapping.first && memory < mapping.second.last(kGuardBytes).data();
  });
  attributes->device = known ? 0 : -2;
  return hipSuccess;
}

hipError_t hipMemcpyAsync(void* destination, const void* source, std::size_t bytes, hipMemcpyKind,
                          hipStream_t) {
  std::memcpy(destination, source, bytes);
  return hipSuccess;
}
hipError_t hipMemsetAsync(void* destination, int value, std::size_t bytes, hipStream_t) {
  std::memset(destination, value, bytes);
  return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) {
  *stream = new EmulatedStream;
  return hipSuccess;
}
hipError_t hipStreamSynchronize(hipStream_t) { return hipDeviceSynchronize(); }
hipError_t hipStreamWaitEvent(hipStream_t, hipEvent_t, unsigned) { return hipSuccess; }
hipError_t hipStreamDestroy(hipStream_t stream) {
  delete stream;
  return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t* event) {
  *event = new EmulatedEvent;
  return hipSuccess;
}
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) { return hipEventCreate(event); }
hipError_t hipEventSynchronize(hipEvent_t) { return hipDeviceSynchronize(); }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t) {
  event->time = std::chrono::steady_clock::now();
  return hipSuccess;
}
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  return hipSuccess;
}
hipError_t hipEventDestroy(hipEvent_t event) {
  delete event;
  return hipSuccess;
}
