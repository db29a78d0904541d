// The vector operations of vectors.h for NEON, with and without dot products, and their tables of kernels.
#include <arm_neon.h>

#include "kernels/cpu/table.h"

namespace hrxdb::kernels::cpu {
namespace {

struct Neon {
  using Floats = float32x4_t;
  using Doubles = float64x2_t;
  using Ints = int32x4_t;
  static constexpr std::size_t kLanes = 4;
  // 20 sums, 4 vectors of queries and 5 of rows take 29 of the 32 registers.
  static constexpr std::size_t kGroupRows = 5;
  static constexpr std::size_t kPanelVectors = 4;
  static constexpr std::size_t kCodeVectors = 4;
  static constexpr std::size_t kCodeQueries = 4;
  static constexpr bool kUnsignedBytes = false;

  static Floats from_f16(const std::byte* from) { return vcvt_f32_f16(load<float16x4_t>(from)); }
  static Floats from_bf16(const std::byte* from) {
    return vreinterpretq_f32_u32(vshll_n_u16(load<uint16x4_t>(from), 16));
  }
  static Floats from_u8(const std::byte* from) {
    return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load<std::uint32_t>(from))))));
  }
  static Floats from_i8(const std::byte* from) {
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(load<std::uint32_t>(from))))));
  }

  static Doubles widen_low(Floats v) { return vcvt_f64_f32(vget_low_f32(v)); }
  static Doubles widen_high(Floats v) { return vcvt_high_f64_f32(v); }

  static Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  static Doubles fma(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }

  // Two products fit 16 bits.
  static Ints add_byte_products(Ints a, Ints b, Ints c) {
    const int8x16_t x = vreinterpretq_s8_s32(a);
    const int8x16_t y = vreinterpretq_s8_s32(b);
    return vpadalq_s16(c, vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y)));
  }

  static float sum(Floats v) { return vaddvq_f32(v); }
  static unsigned not_below(Floats a, Floats b) {
    return vaddvq_u32(vbicq_u32(uint32x4_t{1, 2, 4, 8}, vcltq_f32(a, b)));
  }
};

struct NeonDot : Neon {
  static Ints add_byte_products(Ints a, Ints b, Ints c) {
#ifdef __ARM_FEATURE_DOTPROD
    return vdotq_s32(c, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
#else
    // Here the intrinsic would need a target attribute, which compilers spell in different ways.
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(c) : "w"(a), "w"(b));
    return c;
#endif
  }
};

struct NeonMatrix : NeonDot {
  static Ints add_matrix_products(Ints a, Ints b, Ints c) {
#ifdef __ARM_FEATURE_MATMUL_INT8
    return vusmmlaq_s32(c, vreinterpretq_u8_s32(a), vreinterpretq_s8_s32(b));
#else
    asm(".arch armv8.2-a+dotprod+i8mm\n\tusmmla %0.4s, %1.16b, %2.16b" : "+w"(c) : "w"(a), "w"(b));
    return c;
#endif
  }
};

}  // namespace

constinit const Kernels kNeonMatrix =
    make_kernels<Neon, NeonMatrix>("neonmatrix", {.rows = 12e9, .panel = 20e9, .codes = 130e9});
constinit const Kernels kNeonDot =
    make_kernels<Neon, NeonDot>("neondot", {.rows = 12e9, .panel = 20e9, .codes = 80e9});
constinit const Kernels kNeon = make_kernels<Neon>("neon", {.rows = 8e9, .panel = 12e9, .codes = 14e9});

}  // namespace hrxdb::kernels::cpu
