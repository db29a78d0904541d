// The vector operations of vectors.h for AVX2, and the table of kernels built from them.
#define HRXDB_KERNEL __attribute__((target("avx2,fma,f16c")))

#include <immintrin.h>

#include "kernels/cpu/table.h"

namespace hrxdb::kernels::cpu {
namespace {

struct Avx2 {
  using Floats = float __attribute__((vector_size(32)));
  using Doubles = double __attribute__((vector_size(32)));
  using Ints = std::int32_t __attribute__((vector_size(32)));
  using Shorts = std::uint16_t __attribute__((vector_size(32)));
  static constexpr std::size_t kLanes = 8;
  // 12 sums, 2 vectors of queries, a row's word and a product take all 16 registers.
  static constexpr std::size_t kGroupRows = 6;
  static constexpr std::size_t kPanelVectors = 2;
  // So do 12 short sums, 2 vectors of rows, a query's word and a product.
  static constexpr std::size_t kCodeVectors = 2;
  static constexpr std::size_t kCodeQueries = 6;
  static constexpr bool kUnsignedBytes = true;

  HRXDB_KERNEL static Floats from_f16(const std::byte* from) { return _mm256_cvtph_ps(load<Bytes16>(from)); }
  HRXDB_KERNEL static Floats from_bf16(const std::byte* from) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load<Bytes16>(from)), 16));
  }
  HRXDB_KERNEL static Floats from_u8(const std::byte* from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
  }
  HRXDB_KERNEL static Floats from_i8(const std::byte* from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
  }

  HRXDB_KERNEL static Doubles widen_low(Floats v) { return _mm256_cvtps_pd(_mm256_castps256_ps128(v)); }
  HRXDB_KERNEL static Doubles widen_high(Floats v) { return _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1)); }

  HRXDB_KERNEL static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  HRXDB_KERNEL static Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }

  HRXDB_KERNEL static __m128i round_to_int16(Floats v) {
    const __m256i whole = _mm256_cvtps_epi32(v);
    return _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
  }
  // The sum must wrap: a row that cannot be scaled, such as one of zeros, packs into any values.
  HRXDB_KERNEL static Ints add_pair_products(Ints a, Ints b, Ints c) {
    return reinterpret_cast<Ints>(_mm256_add_epi32(raw(c), _mm256_madd_epi16(raw(a), raw(b))));
  }

  HRXDB_KERNEL static Shorts pair_products(Ints a, Ints b) {
    return reinterpret_cast<Shorts>(_mm256_maddubs_epi16(raw(a), raw(b)));
  }
  HRXDB_KERNEL static Ints widen_pairs(Shorts v) {
    return reinterpret_cast<Ints>(_mm256_madd_epi16(reinterpret_cast<__m256i>(v), _mm256_set1_epi16(1)));
  }
  // GCC would otherwise reorder a run's additions, and spill the products that then wait.
  HRXDB_KERNEL static Shorts in_register(Shorts v) {
    asm("" : "+x"(v));
    return v;
  }

  HRXDB_KERNEL static float sum(Floats v) {
    const __m128 four = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    const __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
  }
  HRXDB_KERNEL static unsigned not_below(Floats a, Floats b) {
    return static_cast<unsigned>(_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_NLT_UQ)));
  }

 private:
  using Bytes16 = long long __attribute__((vector_size(16)));

  HRXDB_KERNEL static __m256i raw(Ints v) { return reinterpret_cast<__m256i>(v); }
};

}  // namespace

constinit const Kernels kAvx2 =
    make_kernels<Avx2>("avx2", {.rows = 20e9, .panel = 55e9, .codes = 100e9, .nibbles = 90e9});

}  // namespace hrxdb::kernels::cpu
