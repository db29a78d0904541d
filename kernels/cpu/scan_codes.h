// scan_codes: nominate rows of one tile of a sketch, for any number of queries.
//
// Work    A matrix product with the rows across the lanes (see codes.h), and four bytes of a query broadcast
//         to all. kCodeVectors x kCodeQueries sums stay in registers and meet the floors there.
// Exact   The sums are whole numbers, and never too low. No length of code overflows 32 bits.
// Tail    The last block repeats the tile's last group. Rows past the tile must be marked ineligible.
// Limit   Memory bandwidth for a few queries, then the rate of multiply-adds.
#pragma once

#include <bit>
#include <utility>

#include "kernels/cpu/code_sums.h"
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
  const std::int8_t* const queries = panel.codes + first_query * block.query_bytes(length);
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
      const Floats dot = __builtin_convertvector(block.dot(q, v, query.excess), Floats);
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
