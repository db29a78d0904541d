// The part of HIP's host API that hrxdb uses, over host memory. All work is done when it is queued.
#pragma once

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming)
enum [[nodiscard]] hipError_t {
  hipSuccess,
  hipErrorOutOfMemory,
  hipErrorNoDevice,
  hipErrorNoBinaryForGpu,
  hipErrorNotReady,
  hipErrorInvalidValue,
  hipErrorInvalidConfiguration,
  hipErrorUnknown
};
enum hipMemcpyKind { hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice };
enum hipDeviceAttribute_t {
  hipDeviceAttributeMultiprocessorCount,
  hipDeviceAttributeIntegrated,
  hipDeviceAttributeMaxGridDimX
};
inline constexpr unsigned hipStreamNonBlocking = 1;
inline constexpr unsigned hipEventDisableTiming = 2;

using hipStream_t = struct EmulatedStream*;
using hipEvent_t = struct EmulatedEvent*;

struct hipFuncAttributes {
  int numRegs;
  std::size_t sharedSizeBytes;
  std::size_t localSizeBytes;
};
struct hipPointerAttribute_t {
  int device;
};
struct hipDeviceProp_t {
  const char* name;
  std::size_t totalGlobalMem;
  const char* gcnArchName;
};

const char* hipGetErrorString(hipError_t status);
hipError_t hipGetLastError();

hipError_t hipRuntimeGetVersion(int* version);
hipError_t hipGetDeviceCount(int* count);
hipError_t hipGetDevice(int* ordinal);
hipError_t hipSetDevice(int ordinal);
hipError_t hipDeviceSynchronize();
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int ordinal);
hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int ordinal);
hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* kernel);

hipError_t hipMemGetInfo(std::size_t* free, std::size_t* total);
hipError_t hipMalloc(void** memory, std::size_t bytes);
hipError_t hipFree(void* memory);
hipError_t hipHostMalloc(void** memory, std::size_t bytes, unsigned flags);
hipError_t hipHostFree(void* memory);
hipError_t hipHostRegister(void* memory, std::size_t bytes, unsigned flags);
hipError_t hipHostGetDevicePointer(void** device, void* host, unsigned flags);
hipError_t hipHostUnregister(void* memory);
hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* memory);
hipError_t hipMemcpyAsync(void* destination, const void* source, std::size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream);
hipError_t hipMemsetAsync(void* destination, int value, std::size_t bytes, hipStream_t stream);

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags);
hipError_t hipStreamDestroy(hipStream_t stream);

hipError_t hipEventCreate(hipEvent_t* event);
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream);
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end);
hipError_t hipEventDestroy(hipEvent_t event);
// NOLINTEND(readability-identifier-naming)
