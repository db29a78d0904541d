// What the threads of a pass over the corpus are given, and what they bring back besides hits.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "backend/cpu/prepared_queries.h"
#include "backend/cpu/segments.h"
#include "backend/engine.h"

namespace hrxdb::backend::cpu {

struct Pass {
  const Batch& batch;
  const PreparedQueries& queries;

  [[nodiscard]] bool excludes(std::uint64_t row) const {
    return !batch.rows.contains(row) || batch.excluded.contains(row);
  }

  // Takes the excluded rows of a tile out of the running.
  void exclude(const Tile& tile, const kernels::cpu::TileTerms& terms) const {
    const RowRange rows{tile.first_row, tile.first_row + tile.values.rows};
    if (!batch.excluded.bitmap() && (rows & batch.rows) == rows) return;
    for (std::size_t row = 0; row < tile.values.rows; ++row) {
      if (excludes(tile.first_row + row)) terms.set(row, {});
    }
  }
};

struct Tally {
  Census census;
  std::uint64_t rows_rescored = 0;
  std::uint64_t survivors = 0;  // Of a sketch: the rows that even the final floors do not rule out.

  void add(const Tally& other) {
    census.add(other.census);
    rows_rescored += other.rows_rescored;
    survivors += other.survivors;
  }

  // Counts the row if it is bad or zero, and returns whether it has a score. `size` is its norm or its Σx².
  bool inspect(std::uint64_t row, double size, Metric metric) {
    if (!std::isfinite(size)) {
      census.add({.bad_rows = 1}, row);
      return false;
    }
    if (size > 0) return true;
    ++census.zero_rows;
    return !kernels::is_cosine(metric);
  }
};

// What a search adds to the engine's `scan_seconds`. Rescoring and selection are fused with a CPU's scan, so
// they are part of its time.
inline double time_fused_scan(Engine& engine, const Batch& batch, const double& scan_seconds) {
  std::vector<Hit> hits(batch.count * batch.k);
  std::vector<std::uint64_t> counts(batch.count);
  const double before = scan_seconds;
  engine.search(batch, {hits, counts});
  return scan_seconds - before;
}

}  // namespace hrxdb::backend::cpu
