// What every call of the emulated runtime goes through: it is counted, may be made to fail, and sets the last
// error.
#pragma once

#include "hip/hip_runtime_api.h"

namespace emulator {

// Counts a call. Returns the error that it is to fail with, if any.
hipError_t begin_call();
hipError_t end_call(hipError_t status);

// work() returns the call's result.
template <typename Work>
hipError_t call(const Work& work) {
  const hipError_t fault = begin_call();
  return end_call(fault != hipSuccess ? fault : work());
}

// For work that has no failure of its own.
template <typename Work>
hipError_t plain_call(const Work& work) {
  return call([&] {
    work();
    return hipSuccess;
  });
}

}  // namespace emulator
