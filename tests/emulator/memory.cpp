// The emulated device's memory, and copies to and from it.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <span>

#include "calls.h"
#include "state.h"

namespace {

using emulator::call;
using emulator::has_fault;
using emulator::plain_call;
using emulator::state;

constexpr std::size_t kCrowdedBytes = std::size_t{3} << 20;
constexpr std::size_t kGuardBytes = std::size_t{64} << 10;
constexpr std::size_t kPoisonBytes = std::size_t{4} << 20;
constexpr std::size_t kMostStagedBytes = std::size_t{1} << 20;  // A larger copy pins its source.

std::mutex mappings_mutex;
std::map<void*, std::span<char>> mappings;

bool is_allocated(const void* memory) {
  const std::lock_guard lock{mappings_mutex};
  return std::ranges::any_of(mappings, [&](const auto& mapping) {
    return memory >= mapping.first && memory < mapping.second.last(kGuardBytes).data();
  });
}

// The memory ends at a page that cannot be touched, and starts out as NaN rather than zero.
hipError_t allocate(void** memory, std::size_t bytes) {
  if (has_fault("busy")) return hipErrorNotReady;
  if (bytes > (has_fault("crowded") ? kCrowdedBytes : state().memory_bytes)) return hipErrorOutOfMemory;
  const std::size_t aligned = (bytes + 15) / 16 * 16;
  const std::size_t usable = (aligned + kGuardBytes - 1) / kGuardBytes * kGuardBytes;
  const std::size_t mapped = usable + 2 * kGuardBytes;
  auto* base = static_cast<char*>(
      ::mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (base == MAP_FAILED || ::mprotect(base + kGuardBytes, usable, PROT_READ | PROT_WRITE) != 0)
    return hipErrorOutOfMemory;
  *memory = base + kGuardBytes + usable - aligned;
  std::memset(*memory, 0xFF, std::min(bytes, kPoisonBytes));
  const std::lock_guard lock{mappings_mutex};
  mappings[*memory] = {base, mapped};
  return hipSuccess;
}

}  // namespace

hipError_t hipMemGetInfo(std::size_t* free, std::size_t* total) {
  return plain_call([&] {
    *total = state().memory_bytes;
    *free = has_fault("full") ? 0 : *total;
  });
}

hipError_t hipMalloc(void** memory, std::size_t bytes) {
  return call([&] { return allocate(memory, bytes); });
}

// Like the other releases, it does its work even if it is to report a failure, so that tests leak nothing.
hipError_t hipFree(void* memory) {
  const std::lock_guard lock{mappings_mutex};
  const std::span<char> mapping = mappings.extract(memory).mapped();
  ::munmap(mapping.data(), mapping.size());
  return plain_call([] {});
}

hipError_t hipHostMalloc(void** memory, std::size_t bytes, unsigned) { return hipMalloc(memory, bytes); }
hipError_t hipHostFree(void* memory) { return hipFree(memory); }

hipError_t hipHostRegister(void*, std::size_t bytes, unsigned) {
  return plain_call([&] { state().pinned_bytes += bytes; });
}
hipError_t hipHostGetDevicePointer(void** device, void* host, unsigned) {
  return plain_call([&] { *device = host; });
}
hipError_t hipHostUnregister(void*) {
  return plain_call([] {});
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* memory) {
  return plain_call([&] { attributes->device = is_allocated(memory) ? 0 : -2; });
}

hipError_t hipMemcpyAsync(void* destination, const void* source, std::size_t bytes, hipMemcpyKind kind,
                          hipStream_t) {
  return plain_call([&] {
    if (kind == hipMemcpyHostToDevice && bytes > kMostStagedBytes && !is_allocated(source))
      state().pinned_bytes += bytes;
    if (!state().is_dry) std::memcpy(destination, source, bytes);
  });
}
hipError_t hipMemsetAsync(void* destination, int value, std::size_t bytes, hipStream_t) {
  return plain_call([&] {
    if (!state().is_dry) std::memset(destination, value, bytes);
  });
}
