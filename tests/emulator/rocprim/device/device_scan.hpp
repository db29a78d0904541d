// The scans of rocPRIM that hrxdb uses, in plain C++.
#pragma once

#include <functional>
#include <numeric>

#include "rocprim/scratch.hpp"
#include "state.h"

namespace rocprim {

using std::plus;

template <typename T>
hipError_t inclusive_scan(void* scratch, std::size_t& bytes, const T* values, T* sums, std::size_t size,
                          plus<T> add, hipStream_t) {
  return emulator::with_scratch(scratch, bytes, size,
                                [&] { std::inclusive_scan(values, values + size, sums, add); });
}

template <typename T>
hipError_t exclusive_scan(void* scratch, std::size_t& bytes, const T* values, T* sums, T first,
                          std::size_t size, plus<T> add, hipStream_t) {
  if (emulator::has_fault("bad-sums")) ++first;
  return emulator::with_scratch(scratch, bytes, size,
                                [&] { std::exclusive_scan(values, values + size, sums, first, add); });
}

}  // namespace rocprim
