// scan_panel: nominate rows of one packed tile for a panel of queries.
//
// Work    A matrix product with the queries across the lanes. kGroupRows x kPanelVectors sums stay in
//         registers for all dimensions and meet the floors there, so only the estimates of nominees are
//         stored.
// Layout  pack_rows puts a tile into the PanelFormat once for all panels. The rows of a group take turns,
//         kLanes values each, so the inner loop reads one stream and nothing is transposed.
// Exact   Within panel_precision() for ordinary rows. The others' sums mean nothing and get a scale of 0.
// Tail    The last group repeats the tile's last row, and the repeats are never listed.
// Limit   The rate of multiply-adds.
#pragma once

#include <bit>
#include <cmath>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/nominate.h"
#include "kernels/cpu/panel_format.h"
#include "kernels/cpu/vectors.h"

namespace hrxdb::kernels::cpu {

// The words that a vector of values packs into.
template <typename Isa>
inline constexpr std::size_t kPackedWords = Isa::kLanes / PanelFormat<Isa>::kValuesPerWord;

template <typename Isa>
HRXDB_KERNEL void pack_query(const float* unit_query, std::uint32_t dims, Word* column) {
  using Format = PanelFormat<Isa>;
  for (std::size_t dim = 0; dim < dims; dim += Isa::kLanes) {
    Word words[kPackedWords<Isa>];
    store(Format::pack(load<typename Isa::Floats>(unit_query + dim) * Format::kLength), words);
    for (const Word word : words) {
      *column = word;
      column += Isa::kPanelVectors * Isa::kLanes;
    }
  }
}

template <typename Isa, DType kType>
HRXDB_KERNEL void pack_rows(const RowBlock& tile, float* squares, Word* packed) {
  using Format = PanelFormat<Isa>;
  using Floats = typename Isa::Floats;
  constexpr unsigned kRows = Isa::kGroupRows;
  const TileReader<Isa, kType> reader{tile};

  for (std::size_t first = 0; first < tile.rows; first += kRows) {
    Floats sums[kRows] = {};
    reader.template for_each_vector<kRows>(first, [&](unsigned r, std::size_t, Floats values) HRXDB_KERNEL {
      sums[r] = Isa::fma(values, values, sums[r]);
    });

    float factors[kRows];
    for (unsigned r = 0; r < kRows; ++r) {
      squares[first + r] = Isa::sum(sums[r]);
      factors[r] = Format::kLength / std::sqrt(squares[first + r]);
    }
    reader.template for_each_vector<kRows>(first, [&](unsigned r, std::size_t, Floats values) HRXDB_KERNEL {
      store(Format::pack(values * factors[r]), packed);
      packed += kPackedWords<Isa>;
    });
  }
}

// Lists `row` for each query that has a bit in `queries`.
inline void add_candidate(std::size_t row, unsigned queries, PanelCandidates candidates) {
  for (; queries != 0; queries &= queries - 1) {
    const auto query = static_cast<std::size_t>(std::countr_zero(queries));
    candidates.rows[query * candidates.stride + candidates.counts[query]++] = static_cast<std::uint32_t>(row);
  }
}

// The sums of one group of rows with kVectors vectors of queries.
template <typename Isa, std::size_t kVectors>
struct GroupSums {
  using Format = PanelFormat<Isa>;
  using Floats = typename Isa::Floats;
  using Vector = typename Format::Vector;

  // Takes one word of each row, and a line of the panel.
  [[gnu::always_inline]] HRXDB_KERNEL void add(const Word* rows, const Word* line) {
#pragma GCC unroll 16
    for (std::size_t r = 0; r < Isa::kGroupRows; ++r) {
      const Vector word = load<typename Format::Value>(rows + r * kPackedWords<Isa>) - Vector{};
      for (std::size_t v = 0; v < kVectors; ++v) {
        sums[r][v] = Format::multiply_add(word, load<Vector>(line + v * Isa::kLanes), sums[r][v]);
      }
    }
  }

  // Takes all the words of a group of packed rows, and returns where the next group starts.
  [[gnu::always_inline]] HRXDB_KERNEL const Word* multiply(const Word* packed, const Word* line,
                                                           std::uint32_t dims) {
    for (std::size_t dim = 0; dim < dims; dim += Isa::kLanes, packed += Isa::kGroupRows * kPackedWords<Isa>) {
#pragma GCC unroll 1
      for (std::size_t word = 0; word < kPackedWords<Isa>; ++word, line += Isa::kPanelVectors * Isa::kLanes) {
        add(packed + word, line);
      }
    }
    return packed;
  }

  // A bit for each query for which row `r` of the group may win.
  [[nodiscard, gnu::always_inline]] HRXDB_KERNEL unsigned test(std::size_t r, const BoundCoeffs& row,
                                                               const QueryPanel& panel) const {
    unsigned queries = 0;
    for (std::size_t v = 0; v < kVectors; ++v) {
      const unsigned lanes = may_win<Isa>(
          __builtin_convertvector(sums[r][v], Floats), broadcast<Isa>(row.scale), broadcast<Isa>(row.slack),
          broadcast<Isa>(row.bias), load<Floats>(panel.weights + v * Isa::kLanes),
          load<Floats>(panel.floors + v * Isa::kLanes));
      queries |= lanes << (v * Isa::kLanes);
    }
    return queries;
  }

  [[gnu::always_inline]] HRXDB_KERNEL void save(float* dots) const {
#pragma GCC unroll 16
    for (std::size_t r = 0; r < Isa::kGroupRows; ++r) {
      for (std::size_t v = 0; v < kVectors; ++v)
        store(__builtin_convertvector(sums[r][v], Floats), dots + (r * Isa::kPanelVectors + v) * Isa::kLanes);
    }
  }

  Vector sums[Isa::kGroupRows][kVectors] = {};
};

template <typename Isa, std::size_t kVectors>
HRXDB_KERNEL void scan_panel_for(const Word* packed, TileCoeffs coeffs, std::size_t rows, std::uint32_t dims,
                                 const QueryPanel& panel, PanelCandidates candidates) {
  constexpr std::size_t kRows = Isa::kGroupRows;
  constexpr std::size_t kWidth = Isa::kPanelVectors * Isa::kLanes;
  static_assert(kRows <= kSpareRows && kWidth <= 32);

  for (std::size_t first = 0; first < rows; first += kRows) {
    GroupSums<Isa, kVectors> group;
    packed = group.multiply(packed, panel.words, dims);

    unsigned queries[kRows];
    unsigned any = 0;
#pragma GCC unroll 16
    for (std::size_t r = 0; r < kRows; ++r) any |= queries[r] = group.test(r, coeffs.get(first + r), panel);
    if (any == 0) continue;
    group.save(candidates.dots + first * kWidth);
    const std::size_t count = std::min(kRows, rows - first);
    for (std::size_t r = 0; r < count; ++r) add_candidate(first + r, queries[r], candidates);
  }
}

template <typename Isa>
void scan_panel(const Word* packed, TileCoeffs coeffs, std::size_t rows, std::uint32_t dims,
                const QueryPanel& panel, PanelCandidates candidates) {
  constexpr std::size_t kVectors = Isa::kPanelVectors;
  std::fill_n(candidates.counts, kVectors * Isa::kLanes, 0);
  const bool half_empty = panel.count <= kVectors / 2 * Isa::kLanes;
  const auto scan = half_empty ? scan_panel_for<Isa, kVectors / 2> : scan_panel_for<Isa, kVectors>;
  scan(packed, coeffs, rows, dims, panel, candidates);
}

}  // namespace hrxdb::kernels::cpu
