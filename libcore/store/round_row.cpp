// Rounds with F16C or NEON intrinsics where the CPU has them. Highway is not used, because it truncates where
// it has to emulate the conversion.
#include "store/round_row.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include <vector>

#include "base/bytes.h"
#include "base/half.h"

namespace hrxdb {
namespace {

// The scalar path. Rounds the values from index `first` on, and adds to `sums`.
RoundingSums round_singly(const std::byte* values, std::size_t first, std::size_t dims, std::uint16_t* halves,
                          RoundingSums sums) {
  for (std::size_t i = first; i < dims; ++i) {
    const auto value = load<float>(values + i * sizeof(float));
    halves[i] = float_to_half(value);
    const float error = value - half_to_float(halves[i]);
    sums.row += value * value;
    sums.error += error * error;
  }
  return sums;
}

#ifdef __x86_64__

bool has_f16c() {
  unsigned features = 0;
  unsigned unused = 0;
  return __builtin_cpu_supports("avx") && __get_cpuid(1, &unused, &unused, &features, &unused) != 0 &&
         (features & bit_F16C) != 0;
}

__attribute__((target("avx,f16c"))) RoundingSums round_with_f16c(const std::byte* values, std::size_t dims,
                                                                 std::uint16_t* halves) {
  constexpr std::size_t kLanes = 8;
  __m256 row{};
  __m256 errors{};
  std::size_t i = 0;
  for (; i + kLanes <= dims; i += kLanes) {
    const __m256 value = _mm256_loadu_ps(reinterpret_cast<const float*>(values + i * sizeof(float)));
    const __m128i half = _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(halves + i), half);
    const __m256 error = value - _mm256_cvtph_ps(half);
    row += value * value;
    errors += error * error;
  }
  RoundingSums sums;
  for (std::size_t lane = 0; lane < kLanes; ++lane) sums = {sums.row + row[lane], sums.error + errors[lane]};
  return round_singly(values, i, dims, halves, sums);
}

#elif defined(__aarch64__)

RoundingSums round_with_neon(const std::byte* values, std::size_t dims, std::uint16_t* halves) {
  constexpr std::size_t kLanes = 4;
  float32x4_t row{};
  float32x4_t errors{};
  std::size_t i = 0;
  for (; i + kLanes <= dims; i += kLanes) {
    const auto value = load<float32x4_t>(values + i * sizeof(float));
    const float16x4_t half = vcvt_f16_f32(value);
    vst1_u16(halves + i, vreinterpret_u16_f16(half));
    const float32x4_t error = value - vcvt_f32_f16(half);
    row = vfmaq_f32(row, value, value);
    errors = vfmaq_f32(errors, error, error);
  }
  return round_singly(values, i, dims, halves, {vaddvq_f32(row), vaddvq_f32(errors)});
}

#endif

}  // namespace

RoundingSums round_row(const std::byte* values, std::size_t dims, std::uint16_t* halves) {
#ifdef __aarch64__
  return round_with_neon(values, dims, halves);
#else
#ifdef __x86_64__
  static const bool use_f16c = has_f16c();
  if (use_f16c) return round_with_f16c(values, dims, halves);
#endif
  return round_singly(values, 0, dims, halves, {});
#endif
}

bool fits_f16(const RowBlock& rows) {
  std::vector<std::uint16_t> halves(rows.dims);
  for (std::uint64_t row = 0; row < rows.rows; ++row) {
    round_row(rows.row(row), rows.dims, halves.data());
    bool is_exact = true;
    for (std::size_t i = 0; i < rows.dims; ++i)
      is_exact &= load<float>(rows.row(row) + i * sizeof(float)) == half_to_float(halves[i]);
    if (!is_exact && all_finite(rows.row(row), rows.dims, DType::kF32)) return false;
  }
  return true;
}

}  // namespace hrxdb
