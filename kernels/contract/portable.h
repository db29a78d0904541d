// Macros and small helpers that let this folder's headers compile both as plain C++ and as GPU code.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#if defined(__CUDACC__) || defined(__HIP__)
#define HRXDB_SHARED __attribute__((host)) __attribute__((device)) inline
#else
#define HRXDB_SHARED inline
#endif

namespace hrxdb::kernels {

inline constexpr float kInfinity = __builtin_huge_valf();
inline constexpr float kLargestFloat = 0x1.fffffep127F;
inline constexpr float kNotANumber = __builtin_nanf("");

template <typename To, typename From>
HRXDB_SHARED To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

template <typename T>
HRXDB_SHARED constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T>
HRXDB_SHARED constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace hrxdb::kernels
