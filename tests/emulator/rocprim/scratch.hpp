// How rocPRIM's functions ask for scratch.
#pragma once

#include <cstddef>
#include <cstring>

#include "calls.h"
#include "fibers.h"

namespace emulator {

// With no scratch, it only sets `bytes`. Else it overwrites the scratch, so that an overlap shows, and works.
template <typename Work>
hipError_t with_scratch(void* scratch, std::size_t& bytes, std::size_t size, const Work& work) {
  return plain_call([&] {
    const std::size_t needed = 300 + size / 8;
    if (scratch == nullptr) {
      bytes = needed;
      return;
    }
    if (bytes < needed) fail("the library was given too little scratch");
    std::memset(scratch, 0xAB, needed);
    work();
  });
}

}  // namespace emulator
