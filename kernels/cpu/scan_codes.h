// scan_codes: nominate rows of one tile of a sketch, for any number of queries.
//
// Work    A matrix product with the rows across the lanes (see codes.h), and four bytes of a query broadcast
//         to all. kCodeVectors x kCodeQueries sums stay in registers and meet the floors there.
// Exact   The sums are whole numbers. Nothing saturates, and no length of code overflows 32 bits.
// Tail    The last block repeats the tile's last group. Rows past the tile must be marked ineligible.
// Limit   Memory bandwidth for a few queries, then the rate of multiply-adds.
#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/vectors.h"

namespace hrxdb::kernels::cpu {

template <typename Isa, Metric kMetric>
HRXDB_KERNEL bool make_sketch_coeffs_for(const SketchView& tile, TileCoeffs coeffs) {
  const float step = query_step(tile.length());
  const SketchRow* const rows = tile.rows;
  const std::size_t count = tile.count;
  for (std::size_t row = 0; row < count; row += 4) __builtin_prefetch(rows + count + row);
  unsigned unusual_rows = 0;
  HRXDB_INDEPENDENT
  for (std::size_t row = 0; row < count; ++row) {
    unusual_rows += rows[row].norm > 0 ? 0 : 1;
    coeffs.set(row, sketch_coeffs(kMetric, rows[row], step));
  }
  return unusual_rows == 0;
}

template <typename Isa>
bool make_sketch_coeffs(Metric metric, const SketchView& tile, TileCoeffs coeffs) {
  const auto make = is_cosine(metric)      ? make_sketch_coeffs_for<Isa, Metric::kCosine>
                    : is_euclidean(metric) ? make_sketch_coeffs_for<Isa, Metric::kL2>
                                           : make_sketch_coeffs_for<Isa, Metric::kInnerProduct>;
  return make(tile, coeffs);
}

// The sums of kCodeVectors vectors of rows with kQueries queries.
template <typename Isa, unsigned kBits, std::size_t kQueries>
struct CodeSums {
  using Ints = typename Isa::Ints;
  static constexpr std::size_t kVectors = Isa::kCodeVectors;
  static constexpr bool kHasShortSums = requires { &Isa::add_short_products; };
  static constexpr std::size_t kLinesAtOnce = kBits == 8 && kHasShortSums ? 2 : 1;

  // Takes line `index` of each vector's group, and the bytes of each query that go with it.
  [[gnu::always_inline]] HRXDB_KERNEL void add(const std::byte* const* columns, const std::int8_t* queries,
                                               std::size_t length, std::size_t index) {
    Ints rows[kVectors][kLinesAtOnce];
    for (std::size_t v = 0; v < kVectors; ++v) {
      for (std::size_t line = 0; line < kLinesAtOnce; ++line)
        rows[v][line] = load<Ints>(columns[v] + (index + line) * kCodeLineBytes);
    }
#pragma GCC unroll 8
    for (std::size_t q = 0; q < kQueries; ++q) {
      const std::int8_t* bytes = queries + q * length + index * (32 / kBits);
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v) sums[q][v] = add_products(rows[v], bytes, sums[q][v]);
    }
  }

  // c·g, with the offset of the stored codes taken out.
  [[nodiscard, gnu::always_inline]] HRXDB_KERNEL Ints dot(std::size_t q, std::size_t v,
                                                          std::int32_t query_sum) const {
    if constexpr (kBits == 4) return sums[q][v] * 16 - 120 * query_sum;
    return Isa::kUnsignedBytes ? sums[q][v] - 128 * query_sum : sums[q][v];
  }

  Ints sums[kQueries][kVectors] = {};

 private:
  [[gnu::always_inline]] HRXDB_KERNEL static Ints add_products(const Ints* lines, const std::int8_t* query,
                                                               Ints sum) {
    const Ints first = load<std::int32_t>(query) - Ints{};
    if constexpr (kBits == 8 && !kHasShortSums) {
      return Isa::add_byte_products(Isa::kUnsignedBytes ? *lines : *lines ^ ~0x7F7F7F7F, first, sum);
    } else {
      const Ints second = load<std::int32_t>(query + 4) - Ints{};
      const Ints low = kBits == 8 ? lines[0] : *lines & 0x0F0F0F0F;
      const Ints high = kBits == 8 ? lines[kLinesAtOnce - 1] : *lines >> 4 & 0x0F0F0F0F;
      if constexpr (kHasShortSums) {
        return Isa::add_short_products(low, first, high, second, sum);
      } else {
        return Isa::add_byte_products(high, second, Isa::add_byte_products(low, first, sum));
      }
    }
  }
};

// CodeSums by an instruction that multiplies eight bytes of each of two rows with those of each of two
// queries.
template <typename Isa, std::size_t kQueries>
struct MatrixCodeSums {
  using Ints = typename Isa::Ints;
  static constexpr std::size_t kVectors = Isa::kCodeVectors;
  static constexpr std::size_t kLinesAtOnce = 2;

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
                                                          std::int32_t query_sum) const {
    const Ints low = sums[q / 2][v][0];
    const Ints high = sums[q / 2][v][1];
    return (q % 2 == 0 ? __builtin_shufflevector(low, high, 0, 2, 4, 6)
                       : __builtin_shufflevector(low, high, 1, 3, 5, 7)) -
           128 * query_sum;
  }

  Ints sums[kQueries / 2][kVectors][2] = {};
};

template <typename Isa, unsigned kBits, std::size_t kQueries>
using BestCodeSums = std::conditional_t<kBits == 8 && kQueries % 2 == 0 && requires {
  &Isa::add_matrix_products;
}, MatrixCodeSums<Isa, kQueries>, CodeSums<Isa, kBits, kQueries>>;

// Scans one block: the rows from `first_row` with the queries from `first_query`. Returns the new end of the
// candidates.
template <typename Isa, unsigned kBits, std::size_t kQueries>
HRXDB_KERNEL CodeCandidate* scan_block(const SketchView& tile, const TileCoeffs& coeffs,
                                       const CodePanel& panel, std::size_t first_row, std::size_t first_query,
                                       CodeCandidate* candidates) {
  using Floats = typename Isa::Floats;
  constexpr std::size_t kVectors = Isa::kCodeVectors;
  constexpr std::size_t kGroups = kVectors * Isa::kLanes / kCodeGroupRows;
  constexpr std::size_t kPrefetchBytes = 2048;
  static_assert(kGroups > 0 && kCodeBlockRows % (kGroups * kCodeGroupRows) == 0);

  const std::size_t length = tile.length();
  const std::size_t group_bytes = kCodeGroupRows * (length * kBits / 8);
  const std::byte* columns[kVectors];
  for (std::size_t v = 0; v < kVectors; ++v) {
    const std::size_t row = v * Isa::kLanes;
    const std::size_t group = std::min<std::size_t>(first_row + row, tile.count - 1) / kCodeGroupRows;
    columns[v] = tile.codes + group * group_bytes + row % kCodeGroupRows * sizeof(std::int32_t);
  }

  // The first queries ask for the next block, in address order. The others find this one in the cache.
  const std::byte* ahead = columns[0] + kGroups * group_bytes + kPrefetchBytes;
  BestCodeSums<Isa, kBits, kQueries> block;
  constexpr std::size_t kLines = decltype(block)::kLinesAtOnce;
  const std::int8_t* const queries = panel.codes + first_query * length;
  const std::size_t lines = group_bytes / kCodeLineBytes;
  if (first_query == 0) {
    for (std::size_t index = 0; index < lines; index += kLines) {
      for (std::size_t g = 0; g < kGroups * kLines; ++g, ahead += kCodeLineBytes)
        __builtin_prefetch(ahead, 0, 2);
      block.add(columns, queries, length, index);
    }
  } else {
    for (std::size_t index = 0; index < lines; index += kLines) block.add(columns, queries, length, index);
  }

  float bounds[kQueries][kVectors * Isa::kLanes];
  std::uint64_t rows[kQueries] = {};
#pragma GCC unroll 8
  for (std::size_t q = 0; q < kQueries; ++q) {
    const CodedQuery& query = panel.queries[first_query + q];
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      const std::size_t row = first_row + v * Isa::kLanes;
      const Floats dot = __builtin_convertvector(block.dot(q, v, query.sum), Floats);
      Floats bound = Isa::fma(load<Floats>(coeffs.bias + row), broadcast<Isa>(query.weight),
                              load<Floats>(coeffs.slack + row));
      bound = Isa::fma(dot, load<Floats>(coeffs.scale + row), bound);
      bound = Isa::fma(load<Floats>(coeffs.along + row), broadcast<Isa>(query.along), bound);
      store(bound, &bounds[q][v * Isa::kLanes]);
      const std::uint64_t lanes = Isa::not_below(bound, broadcast<Isa>(panel.floors[first_query + q]));
      rows[q] |= lanes << (v * Isa::kLanes);
    }
  }
  for (std::size_t q = 0; q < kQueries; ++q) {
    for (std::uint64_t left = rows[q]; left != 0; left &= left - 1) {
      const auto row = static_cast<std::size_t>(std::countr_zero(left));
      *candidates++ = {static_cast<std::uint32_t>(first_row + row),
                       static_cast<std::uint32_t>(first_query + q), bounds[q][row]};
    }
  }
  return candidates;
}

template <typename Isa, unsigned kBits>
std::size_t scan_codes(const SketchView& tile, const TileCoeffs& coeffs, const CodePanel& panel,
                       CodeCandidate* candidates) {
  // Unpacking 4-bit codes takes registers, which leaves room for fewer queries.
  constexpr std::size_t kQueries = kBits == 8 ? Isa::kCodeQueries : Isa::kCodeQueries * 2 / 3;
  constexpr auto kByCount = []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{scan_block<Isa, kBits, kIndex + 1>...};
  }(std::make_index_sequence<kQueries>{});

  CodeCandidate* end = candidates;
  for (std::size_t row = 0; row < tile.count; row += Isa::kCodeVectors * Isa::kLanes) {
    for (std::size_t query = 0; query < panel.count; query += kQueries) {
      end = kByCount[std::min(kQueries, panel.count - query) - 1](tile, coeffs, panel, row, query, end);
    }
  }
  return static_cast<std::size_t>(end - candidates);
}

}  // namespace hrxdb::kernels::cpu
