// The kernels for packed bits (scan_bits.h), built for NEON.
#include <arm_neon.h>

#include "kernels/cpu/scan_bits.h"

namespace hrxdb::kernels::cpu {
namespace {

struct NeonBits {
  using Words = uint64x2_t;

  // Counts the 1 bits of each byte.
  static Words count_ones(Words v) { return vreinterpretq_u64_u8(vcntq_u8(vreinterpretq_u8_u64(v))); }
  static Words total(Words counts) {
    return vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(vreinterpretq_u8_u64(counts))));
  }
  static bool any_negative(Words v) { return (v[0] | v[1]) >> 63 != 0; }
};

}  // namespace

constinit const BitKernels kNeonBits = make_bit_kernels<NeonBits>("neon");

}  // namespace hrxdb::kernels::cpu
