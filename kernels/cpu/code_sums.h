// The sums that scan_codes keeps in registers: those of kCodeVectors vectors of rows with kQueries queries.
// There is a kind for each way in which CPUs multiply bytes, and all have these members:
//
//   kLinesAtOnce                             the lines of codes (see codes.h) that one step takes
//   query_bytes(length)                      the distance between the codes of two queries
//   add(columns, queries, length, index)     the step from line `index` of each vector's group
//   dot(q, v, excess)                        c·g for a query and a vector, given its CodedQuery::excess
#pragma once

#include <type_traits>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/vectors.h"

namespace hrxdb::kernels::cpu {

template <typename Isa>
inline constexpr bool kHasShortSums = requires { typename Isa::Shorts; };

// Four bytes in every lane.
template <typename Isa>
[[gnu::always_inline]] HRXDB_KERNEL inline typename Isa::Ints broadcast_word(const std::int8_t* bytes) {
  return load<std::int32_t>(bytes) - typename Isa::Ints{};
}

// By an instruction for the dot product of four bytes, and for 4-bit codes on every CPU.
template <typename Isa, unsigned kBits, std::size_t kQueries>
struct CodeSums {
  using Ints = typename Isa::Ints;
  static constexpr std::size_t kVectors = Isa::kCodeVectors;
  static constexpr std::size_t kLinesAtOnce = 1;
  static constexpr std::size_t query_bytes(std::size_t length) { return length; }

  [[gnu::always_inline]] HRXDB_KERNEL void add(const std::byte* const* columns, const std::int8_t* queries,
                                               std::size_t length, std::size_t index) {
    Ints rows[kVectors];
    for (std::size_t v = 0; v < kVectors; ++v) rows[v] = load<Ints>(columns[v] + index * kCodeLineBytes);
#pragma GCC unroll 8
    for (std::size_t q = 0; q < kQueries; ++q) {
      const std::int8_t* bytes = queries + q * length + index * (32 / kBits);
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v) sums[q][v] = add_products(rows[v], bytes, sums[q][v]);
    }
  }

  [[nodiscard, gnu::always_inline]] HRXDB_KERNEL Ints dot(std::size_t q, std::size_t v,
                                                          std::int32_t excess) const {
    if constexpr (kBits == 4) return sums[q][v] * 16 - excess;
    return Isa::kUnsignedBytes ? sums[q][v] - excess : sums[q][v];
  }

  Ints sums[kQueries][kVectors] = {};

 private:
  [[gnu::always_inline]] HRXDB_KERNEL static Ints add_products(Ints line, const std::int8_t* query,
                                                               Ints sum) {
    const Ints first = broadcast_word<Isa>(query);
    if constexpr (kBits == 8) {
      return Isa::add_byte_products(Isa::kUnsignedBytes ? line : line ^ ~0x7F7F7F7F, first, sum);
    } else {
      const Ints second = broadcast_word<Isa>(query + 4);
      const Ints low = line & 0x0F0F0F0F;
      const Ints high = line >> 4 & 0x0F0F0F0F;
      if constexpr (kHasShortSums<Isa>) {
        return sum + Isa::widen_pairs(Isa::pair_products(low, first) + Isa::pair_products(high, second));
      } else {
        return Isa::add_byte_products(high, second, Isa::add_byte_products(low, first, sum));
      }
    }
  }
};

// In 16 bits, a run at a time. These sums are never too low, and very seldom too high; see query_code.h.
template <typename Isa, std::size_t kQueries>
struct ShortCodeSums {
  using Ints = typename Isa::Ints;
  static constexpr std::size_t kVectors = Isa::kCodeVectors;
  static constexpr std::size_t kLinesAtOnce = kRunValues / 4;
  static constexpr std::size_t query_bytes(std::size_t length) { return with_run_starts(length); }

  [[gnu::always_inline]] HRXDB_KERNEL void add(const std::byte* const* columns, const std::int8_t* queries,
                                               std::size_t length, std::size_t index) {
    using Shorts = typename Isa::Shorts;
    Shorts run[kQueries][kVectors];
    for (std::size_t q = 0; q < kQueries; ++q) {
      const std::int8_t* starts =
          queries + q * query_bytes(length) + length + index / kLinesAtOnce * kRunStartsBytes;
      for (Shorts& sum : run[q]) sum = reinterpret_cast<Shorts>(broadcast_word<Isa>(starts));
    }
#pragma GCC unroll 8
    for (std::size_t line = 0; line < kLinesAtOnce; ++line) {
      Ints rows[kVectors];
      for (std::size_t v = 0; v < kVectors; ++v)
        rows[v] = load<Ints>(columns[v] + (index + line) * kCodeLineBytes);
      for (std::size_t q = 0; q < kQueries; ++q) {
        const Ints word = broadcast_word<Isa>(queries + q * query_bytes(length) + 4 * (index + line));
        for (std::size_t v = 0; v < kVectors; ++v)
          run[q][v] = Isa::in_register(run[q][v] + Isa::pair_products(rows[v], word));
      }
    }
    for (std::size_t q = 0; q < kQueries; ++q) {
      for (std::size_t v = 0; v < kVectors; ++v) sums[q][v] += Isa::widen_pairs(run[q][v]);
    }
  }

  [[nodiscard, gnu::always_inline]] HRXDB_KERNEL Ints dot(std::size_t q, std::size_t v,
                                                          std::int32_t excess) const {
    return sums[q][v] - excess;
  }

  Ints sums[kQueries][kVectors] = {};
};

// By an instruction that multiplies eight bytes of each of two rows with those of each of two
// queries.
template <typename Isa, std::size_t kQueries>
struct MatrixCodeSums {
  using Ints = typename Isa::Ints;
  static constexpr std::size_t kVectors = Isa::kCodeVectors;
  static constexpr std::size_t kLinesAtOnce = 2;
  static constexpr std::size_t query_bytes(std::size_t length) { return length; }

  [[gnu::always_inline]] HRXDB_KERNEL void add(const std::byte* const* columns, const std::int8_t* queries,
                                               std::size_t length, std::size_t index) {
    using Eights = std::int64_t __attribute__((vector_size(16)));
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Ints first = load<Ints>(columns[v] + index * kCodeLineBytes);
      const Ints second = load<Ints>(columns[v] + (index + 1) * kCodeLineBytes);
      const Ints low_rows = __builtin_shufflevector(first, second, 0, 4, 1, 5);
      const Ints high_rows = __builtin_shufflevector(first, second, 2, 6, 3, 7);
#pragma GCC unroll 4
      for (std::size_t pair = 0; pair < kQueries / 2; ++pair) {
        const std::int8_t* bytes = queries + 2 * pair * length + 4 * index;
        const auto both =
            reinterpret_cast<Ints>(Eights{load<std::int64_t>(bytes), load<std::int64_t>(bytes + length)});
        sums[pair][v][0] = Isa::add_matrix_products(low_rows, both, sums[pair][v][0]);
        sums[pair][v][1] = Isa::add_matrix_products(high_rows, both, sums[pair][v][1]);
      }
    }
  }

  [[nodiscard, gnu::always_inline]] HRXDB_KERNEL Ints dot(std::size_t q, std::size_t v,
                                                          std::int32_t excess) const {
    const Ints low = sums[q / 2][v][0];
    const Ints high = sums[q / 2][v][1];
    return (q % 2 == 0 ? __builtin_shufflevector(low, high, 0, 2, 4, 6)
                       : __builtin_shufflevector(low, high, 1, 3, 5, 7)) -
           excess;
  }

  Ints sums[kQueries / 2][kVectors][2] = {};
};

template <typename Isa>
inline constexpr bool kHasMatrixSums = requires { &Isa::add_matrix_products; };

template <typename Isa, unsigned kBits, std::size_t kQueries>
using BestCodeSums =
    std::conditional_t<kBits == 8 && kHasShortSums<Isa>, ShortCodeSums<Isa, kQueries>,
                       std::conditional_t<kBits == 8 && kQueries % 2 == 0 && kHasMatrixSums<Isa>,
                                          MatrixCodeSums<Isa, kQueries>, CodeSums<Isa, kBits, kQueries>>>;

}  // namespace hrxdb::kernels::cpu
