// What the kernels need of an instruction set, and the loads that they share.
//
// Arithmetic is written with the compiler's vector types. The traits, `Isa`, supply the rest:
//
//   Floats, Doubles, Ints         one register of each
//   kLanes                        the number of floats in it
//   kGroupRows, kPanelVectors     the block of sums that scan_panel keeps in registers
//   kCodeVectors, kCodeQueries    the same for scan_codes
//   from_f16, _bf16, _u8, _i8     kLanes stored values at any alignment, as Floats
//   widen_low, widen_high         each half of Floats, as Doubles
//   fma(a, b, c)                  a * b + c, which is fused for Doubles, and for Floats too unless
//                                 the traits define kRoundsProducts
//   sum(v)                        the total of the lanes
//   not_below(a, b)               a bit for each lane in which a < b is false
//   add_byte_products(a, b, c)    c, plus the products of each lane's four bytes; no signed one is -128
//   kUnsignedBytes                whether that takes the bytes of `a` as unsigned
//
// and, if it has a faster multiplication than FP32's (see panel_format.h):
//
//   round_to_int16(v)             half a register of the nearest 16-bit integers
//   add_pair_products(a, b, c)    c, plus the products of the two 16-bit halves of each lane
//
// and, in place of add_byte_products, if sums of 16 bits are quicker (see query_code.h):
//
//   Shorts                        a register of 16-bit numbers, whose sums wrap
//   pair_products(a, b)           the saturated sum of the products of each two bytes; a's are unsigned
//   widen_pairs(v)                the sum of each two Shorts, taken as signed
//   in_register(v)                v, which the compiler must work out at this point
//
// and, if it has matrix instructions for vectors of four lanes:
//
//   add_matrix_products(a, b, c)    c, plus the 2 x 2 products of the halves of a (unsigned) and of b
//   (signed)
//
// The file that defines them first defines HRXDB_KERNEL, which lets a function use those instructions.
// A compiler flag would let shared inline functions use them too, and the linker might keep that copy.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "base/row_block.h"

#ifndef HRXDB_KERNEL
#define HRXDB_KERNEL
#endif

// Before a loop whose arrays do not overlap, where there are too many for GCC to check.
#ifdef __clang__
#define HRXDB_INDEPENDENT
#else
#define HRXDB_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace hrxdb::kernels::cpu {

// load() and store() are static because they do not depend on `Isa`. Otherwise the linker could share one
// copy between instruction sets.
template <typename Vector>
HRXDB_KERNEL static inline Vector load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <typename Vector>
HRXDB_KERNEL static inline void store(const Vector& vector, void* to) {
  std::memcpy(to, &vector, sizeof vector);
}

template <typename Isa>
HRXDB_KERNEL inline typename Isa::Floats broadcast(float value) {
  return value - typename Isa::Floats{};  // Subtracting 0 changes no value, so it costs nothing.
}

// Reads the rows of a tile a vector at a time.
template <typename Isa, DType kType>
class TileReader {
 public:
  using Floats = typename Isa::Floats;

  HRXDB_KERNEL explicit TileReader(const RowBlock& tile)
      : tile_{tile}, end_{tile.row(tile.rows - 1) + tile.row_bytes()} {
    const unsigned tail_lanes = tile.dims % Isa::kLanes;
    if (tail_lanes == 0) return;
    for (unsigned lane = 0; lane < Isa::kLanes; ++lane) in_tail_[lane] = lane < tail_lanes ? -1 : 0;
    const std::size_t count = std::min(kVectorBytes, static_cast<std::size_t>(end_ - tile.data));
    std::memcpy(last_bytes_ + kVectorBytes - count, end_ - count, count);
  }

  // Calls visit(r, index, values) for vector `index` of row first + r. The kRows rows take turns, and the
  // last vector is filled up with zeros. Rows past the end of the tile repeat its last one.
  template <unsigned kRows, typename Visit>
  [[gnu::always_inline]] HRXDB_KERNEL void for_each_vector(std::size_t first, const Visit& visit) const {
    const std::byte* rows[kRows];
    for (unsigned r = 0; r < kRows; ++r) {
      rows[r] = tile_.row(std::min<std::size_t>(first + r, tile_.rows - 1));
    }

    const std::size_t whole_vectors = tile_.dims / Isa::kLanes;
    for (std::size_t index = 0; index < whole_vectors; ++index) {
      prefetch<kRows>(rows[0], index);
#pragma GCC unroll 16
      for (unsigned r = 0; r < kRows; ++r) visit(r, index, vector(rows[r] + index * kVectorBytes));
    }
    if (tile_.dims % Isa::kLanes == 0) return;
    prefetch<kRows>(rows[0], whole_vectors);
#pragma GCC unroll 16
    for (unsigned r = 0; r < kRows; ++r) {
      visit(r, whole_vectors, tail(rows[r] + whole_vectors * kVectorBytes));
    }
  }

 private:
  using Mask = decltype(Floats{} < Floats{});
  static constexpr std::size_t kVectorBytes = Isa::kLanes * value_bytes(kType);
  static constexpr std::size_t kLineBytes = 64;
  static constexpr std::size_t kPrefetchBytes = 1024;
  static constexpr std::size_t kPrefetchRows = 8;

  HRXDB_KERNEL static Floats vector(const std::byte* from) {
    if constexpr (kType == DType::kF16) return Isa::from_f16(from);
    if constexpr (kType == DType::kBF16) return Isa::from_bf16(from);
    if constexpr (kType == DType::kU8) return Isa::from_u8(from);
    if constexpr (kType == DType::kI8) return Isa::from_i8(from);
    return load<Floats>(from);
  }

  // Reads into the next row and masks that off, but never reads past the tile.
  [[nodiscard]] HRXDB_KERNEL Floats tail(const std::byte* from) const {
    const auto left = static_cast<std::size_t>(end_ - from);
    const Floats values = vector(left >= kVectorBytes ? from : last_bytes_ + kVectorBytes - left);
    return reinterpret_cast<Floats>(reinterpret_cast<Mask>(values) & in_tail_);
  }

  // Asks for as many bytes as one step over kRows rows reads, further on. The requests come in address
  // order although the loads do not. One row alone is being rescored, and what follows it is not wanted.
  template <unsigned kRows>
  [[gnu::always_inline]] void prefetch(const std::byte* first_row, std::size_t index) const {
    if (kRows == 1) return;
    if (has_gaps_) {
      // Address order would fetch the gaps too, so ask for the same place in later rows.
      if (index * kVectorBytes % kLineBytes != 0) return;
      const std::byte* ahead = first_row + kPrefetchRows * tile_.stride_bytes + index * kVectorBytes;
      for (unsigned r = 0; r < kRows; ++r) __builtin_prefetch(ahead + r * tile_.stride_bytes);
      return;
    }
    const std::byte* ahead = first_row + kRows * (tile_.stride_bytes + index * kVectorBytes) + kPrefetchBytes;
    for (std::size_t at = 0; at < kRows * kVectorBytes; at += kLineBytes) __builtin_prefetch(ahead + at);
  }

  Mask in_tail_{};
  RowBlock tile_;
  const std::byte* end_;
  bool has_gaps_ = tile_.stride_bytes >= tile_.row_bytes() + kLineBytes;  // As between prefixes of rows.
  std::byte last_bytes_[2 * kVectorBytes] = {};  // The end of the tile, and room to read past it.
};

}  // namespace hrxdb::kernels::cpu
