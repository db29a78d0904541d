// scan_codes for 8-bit codes on Intel's AMX, whose instructions multiply whole tiles of bytes.
//
// Work    16 lines of a group of codes (see codes.h) already have the layout of AMX's second operand.
//         Four AMX registers hold the dot products of 32 rows with 32 queries. These are stored to a buffer,
//         from which AVX-512 code computes the bounds and compares them with each query's floor.
// Tail    The last block repeats the last group of rows. All 32 queries are always multiplied, and the
//         products of those past the panel's count are ignored.
// Limit   The rate of multiplications for long codes, and of comparisons for short ones.
#pragma once

#include <immintrin.h>

#include "kernels/cpu/scan_codes.h"

#define HRXDB_AMX_KERNEL \
  __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni,avx2,fma,f16c,amx-tile,amx-int8")))

namespace hrxdb::kernels::cpu {

inline constexpr std::size_t kAmxQueries = 32;
inline constexpr std::size_t kAmxStepValues = 64;

// The operand of LDTILECFG. All eight tiles have 16 rows of 64 bytes.
struct alignas(64) TileShapes {
  std::uint8_t palette = 1;
  std::uint8_t reserved[15] = {};
  std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
inline constexpr TileShapes kTileShapes;

// Writes the sums of two groups of rows with each query, to a line of kCodeBlockRows for each query.
HRXDB_AMX_KERNEL inline void multiply_groups(const std::byte* first, const std::byte* second,
                                             const std::int8_t* queries, std::size_t length,
                                             std::int32_t* sums) {
  // GCC's intrinsics do not tell it that they use memory.
  asm volatile("" ::: "memory");
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (std::size_t at = 0; at < length; at += kAmxStepValues) {
    _tile_loadd(4, queries + at, length);
    _tile_loadd(6, first + at * kCodeGroupRows, kCodeLineBytes);
    _tile_dpbsud(0, 4, 6);
    _tile_loadd(7, second + at * kCodeGroupRows, kCodeLineBytes);
    _tile_dpbsud(1, 4, 7);
    _tile_loadd(5, queries + 16 * length + at, length);
    _tile_dpbsud(2, 5, 6);
    _tile_dpbsud(3, 5, 7);
  }
  constexpr std::size_t kLineBytes = kCodeBlockRows * sizeof(std::int32_t);
  _tile_stored(0, sums, kLineBytes);
  _tile_stored(1, sums + kCodeGroupRows, kLineBytes);
  _tile_stored(2, sums + 16 * kCodeBlockRows, kLineBytes);
  _tile_stored(3, sums + 16 * kCodeBlockRows + kCodeGroupRows, kLineBytes);
  asm volatile("" ::: "memory");
}

// Tests the sums of the block of rows from `first_row`, whose coefficients stay in registers.
template <typename Isa>
HRXDB_AMX_KERNEL CodeCandidate* nominate_sums(const std::int32_t* sums, const TileCoeffs& coeffs,
                                              const CodePanel& panel, std::size_t first_row,
                                              CodeCandidate* candidates) {
  using Floats = typename Isa::Floats;
  constexpr std::size_t kVectors = kCodeBlockRows / Isa::kLanes;
  Floats scale[kVectors], slack[kVectors], bias[kVectors], along[kVectors];
  for (std::size_t v = 0, row = first_row; v < kVectors; ++v, row += Isa::kLanes) {
    scale[v] = load<Floats>(coeffs.scale + row);
    slack[v] = load<Floats>(coeffs.slack + row);
    bias[v] = load<Floats>(coeffs.bias + row);
    along[v] = load<Floats>(coeffs.along + row);
  }
  for (std::uint32_t q = 0; q < panel.count; ++q, sums += kCodeBlockRows) {
    const CodedQuery query = panel.queries[q];
    Floats bounds[kVectors];
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Floats dot =
          __builtin_convertvector(load<typename Isa::Ints>(sums + v * Isa::kLanes) - query.excess, Floats);
      bounds[v] = Isa::fma(dot, scale[v], Isa::fma(bias[v], broadcast<Isa>(query.weight), slack[v]));
      bounds[v] = Isa::fma(along[v], broadcast<Isa>(query.along), bounds[v]);
    }
    // A sketch's bounds are never NaN, so if the highest is below the floor, they all are.
    const Floats floor = broadcast<Isa>(panel.floors[q]);
    const Floats highest =
        _mm512_max_ps(_mm512_max_ps(bounds[0], bounds[1]), _mm512_max_ps(bounds[2], bounds[3]));
    if (Isa::not_below(highest, floor) == 0) continue;
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      float lanes[Isa::kLanes];
      store(bounds[v], lanes);
      for (unsigned left = Isa::not_below(bounds[v], floor); left != 0; left &= left - 1) {
        const auto lane = static_cast<std::size_t>(std::countr_zero(left));
        *candidates++ = {static_cast<std::uint32_t>(first_row + v * Isa::kLanes + lane), q, lanes[lane]};
      }
    }
  }
  return candidates;
}

template <typename Isa>
HRXDB_AMX_KERNEL std::size_t scan_codes_amx(const SketchView& tile, const TileCoeffs& coeffs,
                                            const CodePanel& panel, CodeCandidate* candidates) {
  const std::size_t length = tile.length();
  // AMX does not help a few queries, which wait for memory, and it takes only whole steps.
  if (panel.count <= Isa::kCodeQueries || length % kAmxStepValues != 0)
    return scan_codes<Isa, 8>(tile, coeffs, panel, candidates);

  const auto group_at = [&](std::size_t row) {
    return tile.codes + std::min<std::size_t>(row, tile.count - 1) / kCodeGroupRows * kCodeGroupRows * length;
  };
  _tile_loadconfig(&kTileShapes);
  CodeCandidate* end = candidates;
  for (std::size_t row = 0; row < tile.count; row += kCodeBlockRows) {
    alignas(kCodeLineBytes) std::int32_t sums[kAmxQueries * kCodeBlockRows];
    for (std::size_t half = 0; half < kCodeBlockRows; half += 2 * kCodeGroupRows)
      multiply_groups(group_at(row + half), group_at(row + half + kCodeGroupRows), panel.codes, length,
                      sums + half);
    end = nominate_sums<Isa>(sums, coeffs, panel, row, end);
  }
  _tile_release();
  return static_cast<std::size_t>(end - candidates);
}

}  // namespace hrxdb::kernels::cpu
