// The kernels for packed bits (scan_bits.h), built for AVX2.
#define HRXDB_KERNEL __attribute__((target("avx2,popcnt")))

#include <immintrin.h>

#include "kernels/cpu/scan_bits.h"

namespace hrxdb::kernels::cpu {
namespace {

struct Avx2Bits {
  using Words = std::uint64_t __attribute__((vector_size(32)));

  // Counts the 1 bits of each byte, by looking up its nibbles.
  HRXDB_KERNEL static Words count_ones(Words v) {
    constexpr std::uint64_t kLowNibbles = 0x0F0F0F0F0F0F0F0F;
    return look_up(v & kLowNibbles) + look_up(v >> 4 & kLowNibbles);
  }
  HRXDB_KERNEL static Words total(Words counts) {
    return reinterpret_cast<Words>(_mm256_sad_epu8(reinterpret_cast<__m256i>(counts), __m256i{}));
  }
  HRXDB_KERNEL static bool any_negative(Words v) {
    return _mm256_movemask_pd(reinterpret_cast<__m256d>(v)) != 0;
  }

 private:
  HRXDB_KERNEL static Words look_up(Words nibbles) {
    const __m256i ones =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    return reinterpret_cast<Words>(_mm256_shuffle_epi8(ones, reinterpret_cast<__m256i>(nibbles)));
  }
};

}  // namespace

constinit const BitKernels kAvx2Bits = make_bit_kernels<Avx2Bits>("avx2");

}  // namespace hrxdb::kernels::cpu
