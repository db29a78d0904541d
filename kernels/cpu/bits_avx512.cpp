// The kernels for packed bits (scan_bits.h), built for AVX-512 with its population count instruction.
#define HRXDB_KERNEL __attribute__((target("avx512f,avx512dq,avx512vpopcntdq,popcnt")))

#include <immintrin.h>

#include "kernels/cpu/scan_bits.h"

namespace hrxdb::kernels::cpu {
namespace {

struct Avx512Bits {
  using Words = std::uint64_t __attribute__((vector_size(64)));

  HRXDB_KERNEL static Words count_ones(Words v) {
    return reinterpret_cast<Words>(_mm512_popcnt_epi64(reinterpret_cast<__m512i>(v)));
  }
  HRXDB_KERNEL static Words total(Words counts) { return counts; }
  HRXDB_KERNEL static bool any_negative(Words v) {
    return _mm512_movepi64_mask(reinterpret_cast<__m512i>(v)) != 0;
  }
};

}  // namespace

constinit const BitKernels kAvx512Bits = make_bit_kernels<Avx512Bits>("avx512");

}  // namespace hrxdb::kernels::cpu
