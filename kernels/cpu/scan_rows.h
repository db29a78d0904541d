// scan_rows: estimate the dot products of one tile of stored rows with a few queries.
//
// Work    A few rows at a time, with the dimensions across the lanes. Each row's Σx² is summed beside its
//         dot products, so a search needs no earlier pass over the rows and keeps nothing about them.
// Exact   Within rows_precision() for ordinary rows. The back end deals with the others.
// Limit   Memory bandwidth. Judge a change against read_control, which shares the TileReader.
#pragma once

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/vectors.h"

namespace hrxdb::kernels::cpu {

template <typename Isa, DType kType, unsigned kRows, unsigned kQueries>
HRXDB_KERNEL void scan_rows_for(const RowBlock& tile, const float* queries, float* squares, float* dots,
                                std::size_t stride) {
  using Floats = typename Isa::Floats;
  const TileReader<Isa, kType> reader{tile};
  const std::size_t query_stride = padded_dims(tile.dims);

  for (std::size_t first = 0; first < tile.rows; first += kRows) {
    Floats square_sums[kRows] = {};
    Floats dot_sums[kRows][kQueries] = {};
    reader.template for_each_vector<kRows>(
        first, [&](unsigned r, std::size_t index, Floats values) HRXDB_KERNEL {
          square_sums[r] = Isa::fma(values, values, square_sums[r]);
          for (unsigned q = 0; q < kQueries; ++q) {
            const auto query = load<Floats>(queries + q * query_stride + index * Isa::kLanes);
            dot_sums[r][q] = Isa::fma(values, query, dot_sums[r][q]);
          }
        });
#pragma GCC unroll 4
    for (unsigned r = 0; r < kRows; ++r) {
      squares[first + r] = Isa::sum(square_sums[r]);
      for (unsigned q = 0; q < kQueries; ++q) dots[q * stride + first + r] = Isa::sum(dot_sums[r][q]);
    }
  }
}

// Four queries at a time fill sixteen registers. Passes after the first find the tile in the cache.
template <typename Isa, DType kType>
void scan_rows(const RowBlock& tile, const float* queries, std::size_t count, float* squares, float* dots,
               std::size_t stride) {
  constexpr std::array kByCount{scan_rows_for<Isa, kType, 4, 1>, scan_rows_for<Isa, kType, 4, 2>,
                                scan_rows_for<Isa, kType, 2, 3>, scan_rows_for<Isa, kType, 2, 4>};
  for (std::size_t q = 0; q < count; q += kByCount.size()) {
    const auto scan = kByCount[std::min(count - q, kByCount.size()) - 1];
    scan(tile, queries + q * padded_dims(tile.dims), squares, dots + q * stride, stride);
  }
}

template <typename Isa, DType kType>
HRXDB_KERNEL DotEstimate estimate_row(const RowBlock& tile, const float* query) {
  using Floats = typename Isa::Floats;
  // Two sums of each kind take turns, so that an addition need not wait for the last.
  Floats dots[2] = {};
  Floats squares[2] = {};
  TileReader<Isa, kType>{tile}.template for_each_vector<1>(
      0, [&](unsigned, std::size_t index, Floats values) HRXDB_KERNEL {
        const Floats dot = Isa::fma(values, load<Floats>(query + index * Isa::kLanes), dots[0]);
        const Floats square = Isa::fma(values, values, squares[0]);
        dots[0] = dots[1];
        dots[1] = dot;
        squares[0] = squares[1];
        squares[1] = square;
      });
  return {Isa::sum(dots[0] + dots[1]), Isa::sum(squares[0] + squares[1])};
}

template <typename Isa, DType kType>
HRXDB_KERNEL float read_control(const RowBlock& tile) {
  using Floats = typename Isa::Floats;
  const TileReader<Isa, kType> reader{tile};
  Floats sums[4] = {};
  for (std::size_t first = 0; first < tile.rows; first += 4) {
    reader.template for_each_vector<4>(
        first, [&](unsigned r, std::size_t, Floats values) HRXDB_KERNEL { sums[r] += values; });
  }
  return Isa::sum(sums[0] + sums[1] + sums[2] + sums[3]);
}

}  // namespace hrxdb::kernels::cpu
