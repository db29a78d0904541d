// What the threads of a pass over the corpus are given, and what they bring back besides hits.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "backend/cpu/prepared_queries.h"
#include "backend/engine.h"
#include "backend/segments.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb::backend::cpu {

struct Pass {
  const Batch& batch;
  const PreparedQueries& queries;

  [[nodiscard]] bool excludes(std::uint64_t row) const {
    return !batch.rows.contains(row) || batch.excluded.contains(row);
  }

  // Gives the excluded rows of a tile coefficients that reach no floor.
  void exclude(const Tile& tile, const kernels::cpu::TileCoeffs& coeffs) const {
    const RowRange rows{tile.first_row, tile.first_row + tile.values.rows};
    if (!batch.excluded.bitmap() && (rows & batch.rows) == rows) return;
    for (std::size_t row = 0; row < tile.values.rows; ++row) {
      if (excludes(tile.first_row + row)) coeffs.set(row, {});
    }
  }
};

struct PassCounts {
  RowStats row_stats;
  std::uint64_t rows_rescored = 0;
  std::uint64_t survivors = 0;  // Of a sketch: the rows that even the final floors do not rule out.

  void add(const PassCounts& other) {
    row_stats.add(other.row_stats);
    rows_rescored += other.rows_rescored;
    survivors += other.survivors;
  }

  // Counts the row if it is bad or zero, and returns whether it has a score. `size` is its norm or its Σx².
  bool inspect(std::uint64_t row, double size, Metric metric) {
    if (!std::isfinite(size)) {
      row_stats.add({.bad_rows = 1}, row);
      return false;
    }
    if (size > 0) return true;
    ++row_stats.zero_rows;
    return !kernels::is_cosine(metric);
  }
};

// The memory behind the TileCoeffs of so many rows.
class CoeffArrays {
 public:
  explicit CoeffArrays(std::size_t rows)
      : values_(bytes(rows) / sizeof(float)),
        view_{values_.data(), &values_[rows], &values_[2 * rows], &values_[3 * rows]} {}
  CoeffArrays(const CoeffArrays&) = delete;
  CoeffArrays& operator=(const CoeffArrays&) = delete;
  ~CoeffArrays() = default;

  static std::size_t bytes(std::size_t rows) { return rows * sizeof(kernels::BoundCoeffs); }

  [[nodiscard]] const kernels::cpu::TileCoeffs& view() const { return view_; }

 private:
  std::vector<float> values_;
  kernels::cpu::TileCoeffs view_;
};

}  // namespace hrxdb::backend::cpu
