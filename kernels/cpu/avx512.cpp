// The vector operations of vectors.h for AVX-512 with VNNI, and the table of kernels built from them.
#define HRXDB_KERNEL __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni,avx2,fma,f16c")))

#include <immintrin.h>

#include "kernels/cpu/scan_amx.h"
#include "kernels/cpu/table.h"

namespace hrxdb::kernels::cpu {
namespace {

struct Avx512 {
  using Floats = float __attribute__((vector_size(64)));
  using Doubles = double __attribute__((vector_size(64)));
  using Ints = std::int32_t __attribute__((vector_size(64)));
  static constexpr std::size_t kLanes = 16;
  // The sums take 24 of the 32 registers. A panel this narrow is read from the L2 cache at 11 bytes a cycle.
  static constexpr std::size_t kGroupRows = 12;
  static constexpr std::size_t kPanelVectors = 2;
  // scan_codes also keeps 24 sums in registers, and feeds them with 10 loads.
  static constexpr std::size_t kCodeVectors = 4;
  static constexpr std::size_t kCodeQueries = 6;
  static constexpr bool kUnsignedBytes = true;

  HRXDB_KERNEL static Floats from_f16(const std::byte* from) { return _mm512_cvtph_ps(load<Bytes32>(from)); }
  HRXDB_KERNEL static Floats from_bf16(const std::byte* from) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(load<Bytes32>(from)), 16));
  }
  HRXDB_KERNEL static Floats from_u8(const std::byte* from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(load<Bytes16>(from)));
  }
  HRXDB_KERNEL static Floats from_i8(const std::byte* from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(load<Bytes16>(from)));
  }

  HRXDB_KERNEL static Doubles widen_low(Floats v) { return _mm512_cvtps_pd(_mm512_castps512_ps256(v)); }
  HRXDB_KERNEL static Doubles widen_high(Floats v) {
    return _mm512_cvtps_pd(_mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(v), 1)));
  }

  HRXDB_KERNEL static Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
  HRXDB_KERNEL static Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }

  HRXDB_KERNEL static __m256i round_to_int16(Floats v) {
    return _mm512_cvtsepi32_epi16(_mm512_cvtps_epi32(v));
  }
  HRXDB_KERNEL static Ints add_pair_products(Ints a, Ints b, Ints c) {
    return reinterpret_cast<Ints>(_mm512_dpwssd_epi32(
        reinterpret_cast<__m512i>(c), reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
  }
  HRXDB_KERNEL static Ints add_byte_products(Ints a, Ints b, Ints c) {
    return reinterpret_cast<Ints>(_mm512_dpbusd_epi32(
        reinterpret_cast<__m512i>(c), reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
  }

  HRXDB_KERNEL static float sum(Floats v) { return _mm512_reduce_add_ps(v); }
  HRXDB_KERNEL static unsigned not_below(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_NLT_UQ); }

 private:
  using Bytes16 = long long __attribute__((vector_size(16)));
  using Bytes32 = long long __attribute__((vector_size(32)));
};

}  // namespace

constinit const Kernels kAvx512 =
    make_kernels<Avx512>("avx512", {.rows = 35e9, .panel = 120e9, .codes = 240e9});

// The queries' codes have room for a whole panel, all of which AMX reads.
static_assert(Avx512::kPanelVectors * Avx512::kLanes % kAmxQueries == 0);

constinit const Kernels kAmx = [] {
  Kernels table = make_kernels<Avx512>("amx", {.rows = 35e9, .panel = 120e9, .codes = 600e9});
  table.code_panel_queries = kAmxQueries;
  table.by_sketch[Encoding::kSketch8].scan_codes = scan_codes_amx<Avx512>;
  table.rates.nibbles = 240e9;
  return table;
}();

}  // namespace hrxdb::kernels::cpu
