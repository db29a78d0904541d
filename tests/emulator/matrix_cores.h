// AMD's matrix instructions, D = A B + C with 16 x 16 results, in the layouts that AMD documents.
//
// Lane l holds part of row l % 16 of A, and part of column l % 16 of B, C and D. With p = l / 16:
//
//   gfx11 WMMA   32 lanes. A lane has all 16 values of A and B; p = 1 repeats p = 0. Sum i is of row 2 i + p.
//   gfx12 WMMA   32 lanes. A lane has half p of the values of A and B. Sum i is of row 8 p + i.
//   MFMA         64 lanes. A lane has quarter p of the values of A and B. Sum i is of row 4 p + i.
//
// A and B always deal their depth out to the lanes alike, so the order within it cannot show in a product.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "fibers.h"
#include "hip/hip_fp16.h"

namespace emulator {

extern const bool kInexactMatrixCores;
extern const bool kBadDotInstruction;

inline bool same_bits(auto a, auto b) {
  return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b);
}

enum class Layout : std::uint8_t { kWmmaGfx11, kWmmaGfx12, kMfma };

// Every lane of the wave brings its part of A and B, and adds to its own sums.
template <Layout kLayout, typename Number, std::size_t kValues, typename Sums>
Sums multiply_matrices(const std::array<Number, kValues>& a, const std::array<Number, kValues>& b,
                       Sums sums) {
  constexpr bool kRepeats = kLayout == Layout::kWmmaGfx11;
  constexpr unsigned kLanes = kLayout == Layout::kMfma ? 64 : 32;
  constexpr unsigned kSums = 256 / kLanes;
  constexpr unsigned kDepth = kRepeats ? kValues : kValues * kLanes / 16;
  struct Operands {
    Number a[kDepth][16];  // By depth, then by row in the order in which the lanes hold sums.
    Number b[kDepth][16];
  };
  // A lane may be one instruction ahead of the others, so a wave has two tables and uses them in turn.
  thread_local Operands tables[kMaxThreads / kLanes][2];
  thread_local bool turns[kMaxThreads];

  if (kWaveLanes != kLanes) fail("this chip has no such matrix instruction");
  const unsigned thread = place.thread.x;
  const unsigned line = thread % 16;
  const unsigned part = thread % kLanes / 16;
  turns[thread] = !turns[thread];
  Operands& table = tables[thread / kLanes][turns[thread] ? 1 : 0];
  for (unsigned i = 0; i < kValues; ++i) {
    const unsigned depth = kRepeats ? i : kValues * part + i;
    Number& left = table.a[depth][kRepeats ? line % 2 * kSums + line / 2 : line];
    Number& right = table.b[depth][line];
    if (kRepeats && part == 1 && !(same_bits(left, a[i]) && same_bits(right, b[i])))
      fail("the halves of a wave differ");
    left = a[i];
    right = b[i];
  }
  await_wave();

  auto own = std::bit_cast<std::array<Number, kSums>>(sums);
  for (unsigned depth = 0; depth < kDepth; ++depth) {
    for (unsigned i = 0; i < kSums; ++i) own[i] += table.a[depth][kSums * part + i] * table.b[depth][line];
  }
  if (kInexactMatrixCores) {
    for (Number& sum : own) sum = std::bit_cast<Number>(std::bit_cast<std::uint32_t>(sum) & ~0x1FFFU);
  }
  return std::bit_cast<Sums>(own);
}

template <typename Packed>
auto unpack_halves(const Packed& packed, bool flush_subnormals) {
  const auto halves = std::bit_cast<std::array<std::uint16_t, sizeof(Packed) / 2>>(packed);
  std::array<float, sizeof(Packed) / 2> values;
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = flush_subnormals && (halves[i] & 0x7C00) == 0 ? 0 : kHalfValues[halves[i]];
  }
  return values;
}

template <typename Packed>
auto unpack_bytes(const Packed& packed, bool is_signed) {
  const auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof(Packed)>>(packed);
  std::array<int, sizeof(Packed)> values;
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = is_signed ? (bytes[i] ^ 128) - 128 : bytes[i];
  return values;
}

inline int dot4(bool a_signed, std::uint32_t a, bool b_signed, std::uint32_t b, int sum) {
  const auto left = unpack_bytes(kBadDotInstruction ? a & 0xFFFFFFU : a, a_signed);
  const auto right = unpack_bytes(b, b_signed);
  return sum + left[0] * right[0] + left[1] * right[1] + left[2] * right[2] + left[3] * right[3];
}

// Each instruction takes operands of one size only.
template <Layout kLayout, std::size_t kValues, typename Packed, typename Sums>
Sums multiply_halves(const Packed& a, const Packed& b, Sums sums, bool flush_subnormals = false) {
  return multiply_matrices<kLayout, float, kValues>(unpack_halves(a, flush_subnormals),
                                                    unpack_halves(b, flush_subnormals), sums);
}

template <Layout kLayout, std::size_t kValues, typename Packed, typename Sums>
Sums multiply_bytes(bool a_signed, const Packed& a, bool b_signed, const Packed& b, Sums sums,
                    bool clamp = false) {
  if (clamp) fail("clamping is not emulated");
  return multiply_matrices<kLayout, int, kValues>(unpack_bytes(a, a_signed), unpack_bytes(b, b_signed), sums);
}

#if defined(__gfx90a__)
constexpr bool kMfmaFlushes = true;
#else
constexpr bool kMfmaFlushes = false;
#endif

}  // namespace emulator

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
#if defined(__aarch64__) && !defined(__clang__) && __GNUC__ < 13
using _Float16 = __fp16;
#endif

#define __builtin_amdgcn_sdot4(a, b, sum, clamp) emulator::dot4(true, a, true, b, sum)
#define __builtin_amdgcn_sudot4(a_signed, a, b_signed, b, sum, clamp) \
  emulator::dot4(a_signed, a, b_signed, b, sum)

#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 emulator::multiply_halves<emulator::Layout::kWmmaGfx11, 16>
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32 emulator::multiply_bytes<emulator::Layout::kWmmaGfx11, 16>
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12 \
  emulator::multiply_halves<emulator::Layout::kWmmaGfx12, 8>
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12 \
  emulator::multiply_bytes<emulator::Layout::kWmmaGfx12, 8>

#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, sums, ...) \
  emulator::multiply_halves<emulator::Layout::kMfma, 4>(a, b, sums, emulator::kMfmaFlushes)
#define __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, sums, ...) \
  emulator::multiply_halves<emulator::Layout::kMfma, 8>(a, b, sums)
#define __builtin_amdgcn_mfma_i32_16x16x16i8(a, b, sums, ...) \
  emulator::multiply_bytes<emulator::Layout::kMfma, 4>(true, a, true, b, sums)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, sums, ...) \
  emulator::multiply_bytes<emulator::Layout::kMfma, 8>(true, a, true, b, sums)
#define __builtin_amdgcn_mfma_i32_16x16x64_i8(a, b, sums, ...) \
  emulator::multiply_bytes<emulator::Layout::kMfma, 16>(true, a, true, b, sums)
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
