// The scans of rocPRIM that hrxdb uses, in plain C++.
#pragma once

#include <functional>
#include <numeric>

#include "rocprim/scratch.hpp"

namespace rocprim {

using std::plus;

template <typename T>
hipError_t inclusive_scan(void* scratch, std::size_t& bytes, const T* values, T* sums, std::size_t size,
                          plus<T> add, hipStream_t) {
  if (emulator::use_scratch(scratch, bytes, size)) std::inclusive_scan(values, values + size, sums, add);
  return hipSuccess;
}

template <typename T>
hipError_t exclusive_scan(void* scratch, std::size_t& bytes, const T* values, T* sums, T first,
                          std::size_t size, plus<T> add, hipStream_t) {
  if (emulator::use_scratch(scratch, bytes, size))
    std::exclusive_scan(values, values + size, sums, first, add);
  return hipSuccess;
}

}  // namespace rocprim
