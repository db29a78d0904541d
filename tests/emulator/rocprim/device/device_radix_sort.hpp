// The sort of rocPRIM that hrxdb uses, in plain C++.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "rocprim/scratch.hpp"

namespace rocprim {

template <typename T>
struct double_buffer {  // NOLINT(readability-identifier-naming)
  T* front;
  T* back;

  [[nodiscard]] T* current() const { return front; }
};

// A pass for each byte, so that the result ends in either buffer, as the real one's does.
template <typename Key, typename Value>
void sort_by_bytes(double_buffer<Key>& keys, double_buffer<Value>& values, std::size_t size,
                   unsigned begin_bit, unsigned end_bit) {
  for (unsigned shift = begin_bit; shift < end_bit; shift += 8) {
    const auto digit = [&](std::size_t i) {
      return keys.front[i] >> shift & ((1U << std::min(8U, end_bit - shift)) - 1);
    };
    std::array<std::size_t, 257> places{};
    for (std::size_t i = 0; i < size; ++i) ++places[digit(i) + 1];
    std::partial_sum(places.begin(), places.end(), places.begin());
    for (std::size_t i = 0; i < size; ++i) {
      const std::size_t place = places[digit(i)]++;
      keys.back[place] = keys.front[i];
      values.back[place] = values.front[i];
    }
    std::swap(keys.front, keys.back);
    std::swap(values.front, values.back);
  }
}

template <typename Key, typename Value>
hipError_t radix_sort_pairs(void* scratch, std::size_t& bytes, double_buffer<Key>& keys,
                            double_buffer<Value>& values, std::size_t size, unsigned begin_bit,
                            unsigned end_bit, hipStream_t) {
  return emulator::with_scratch(scratch, bytes, size,
                                [&] { sort_by_bytes(keys, values, size, begin_bit, end_bit); });
}

}  // namespace rocprim
