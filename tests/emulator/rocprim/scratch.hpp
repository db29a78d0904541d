// How rocPRIM's functions ask for scratch.
#pragma once

#include <cstddef>
#include <cstring>

#include "fibers.h"
#include "hip/hip_runtime_api.h"

namespace emulator {

// With no scratch, sets `bytes` and returns false. Else it overwrites the scratch, so that an overlap shows.
inline bool use_scratch(void* scratch, std::size_t& bytes, std::size_t size) {
  const std::size_t needed = 300 + size / 8;
  if (scratch == nullptr) {
    bytes = needed;
    return false;
  }
  if (bytes < needed) fail("the library was given too little scratch");
  std::memset(scratch, 0xAB, needed);
  return true;
}

}  // namespace emulator
