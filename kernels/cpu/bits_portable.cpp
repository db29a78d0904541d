// The kernels for packed bits (scan_bits.h), in plain C++ for any CPU.
#include "kernels/cpu/scan_bits.h"

namespace hrxdb::kernels::cpu {
namespace {

struct PortableBits {
  using Words = std::uint64_t __attribute__((vector_size(16)));

  // Counts the 1 bits of each pair of bits, then of each nibble, then of each byte.
  static Words count_ones(Words v) {
    v -= v >> 1 & 0x5555555555555555U;
    v = (v & 0x3333333333333333U) + (v >> 2 & 0x3333333333333333U);
    return (v + (v >> 4)) & 0x0F0F0F0F0F0F0F0FU;
  }
  static Words total(Words counts) {
    counts = (counts & 0x00FF00FF00FF00FFU) + (counts >> 8 & 0x00FF00FF00FF00FFU);
    counts += counts >> 16;
    return (counts + (counts >> 32)) & 0xFFFFU;
  }
  static bool any_negative(Words v) { return (v[0] | v[1]) >> 63 != 0; }
};

}  // namespace

constinit const BitKernels kPortableBits = make_bit_kernels<PortableBits>("portable");

}  // namespace hrxdb::kernels::cpu
