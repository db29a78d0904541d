// What one thread does with one tile of stored values: scan, rescore, and offer to the selection.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backend/cpu/pass.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/prepared_queries.h"
#include "backend/cpu/selection.h"
#include "backend/engine.h"
#include "base/aligned_buffer.h"

namespace hrxdb::backend::cpu {

class alignas(kCacheLineBytes) Worker {
 public:
  explicit Worker(const Plan& plan);

  static std::size_t bytes(const Plan& plan);

  void search(const Tile& tile, const Pass& pass, Selection& selection);
  // Query q's score for corpus row r goes to scores[q * corpus_rows + r].
  void score_all(const Tile& tile, const Pass& pass, float* scores, std::uint64_t corpus_rows);
  // NaN if the row has no score.
  float score(const RowBlock& row, const Pass& pass, std::size_t query);
  // Only counts the bad and zero rows.
  void collect_row_stats(const Tile& tile);

  // What it has counted since the last call.
  PassCounts take_counts();

 private:
  // The rows of a tile that the scan could not rule out for one query. Row r's sum is at dots[r * stride].
  struct Nominees {
    std::span<const std::uint32_t> rows;
    const float* dots = nullptr;
    std::size_t stride = 0;
  };
  struct RankedRow {
    float bound = 0;
    std::uint32_t row = 0;
  };

  // Returns Σx².
  double widen(const RowBlock& rows, std::size_t row, double* values) const;
  void scan_rows(const Tile& tile, const Pass& pass, Selection& selection);
  void scan_panels(const Tile& tile, const Pass& pass, Selection& selection);
  void make_coeffs(const Tile& tile, const Pass& pass, kernels::cpu::Precision precision);
  void rescore(const Tile& tile, const Pass& pass, std::size_t query, Nominees nominees,
               Selection& selection);
  float score_in_tile(const Tile& tile, std::uint32_t row, const Pass& pass, std::size_t query);

  const Plan& plan_;
  const kernels::cpu::Kernels& kernels_;
  std::size_t stride_;  // The entries in an array that has one for each row of a tile.

  AlignedBuffer<kernels::cpu::Word> packed_;
  AlignedBuffer<double> widened_;
  std::vector<float> squares_;
  std::vector<double> exact_squares_;  // 0 until a query has needed them.
  CoeffArrays coeffs_;
  std::vector<RankedRow> ranked_;
  std::vector<Hit> hits_;

  // For each query of a panel.
  std::vector<float> floors_;
  std::vector<float> dots_;
  AlignedBuffer<std::uint32_t> candidates_;
  std::vector<std::uint32_t> candidate_counts_;

  PassCounts counts_;
};

}  // namespace hrxdb::backend::cpu
