// What one thread does to label rows through a sketch of the centroids. The rows are the queries.
//
// A row's nearest centroid is at least as near as the one that it had last, which gives the first floor.
// After each tile of centroids, the highest bound is scored exactly to raise that floor. The other candidates
// are held until the floor is final.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/centroid_sketch.h"
#include "backend/segments.h"
#include "kernels/cpu/sketch_encoder.h"

namespace hrxdb::backend::cpu {

// The rows that are to be labelled, and the results. Each array has an entry for every row.
struct Labelling {
  const Segments& segments;
  Metric metric;
  std::span<const double> squares;
  std::span<std::uint32_t> labels;  // Any label will do at first, but a good one saves time.
  std::span<float> scores;
};

// The rows' codes as queries, which do not change when the centroids move. Null if they are not kept.
struct KeptCodes {
  kernels::cpu::CodedQuery* queries = nullptr;  // The zoom is 0 until the row has been encoded.
  std::int8_t* codes = nullptr;
};

class CentroidSearch {
 public:
  // The arguments must outlive the search.
  CentroidSearch(const Labelling& job, std::span<const float> centroids, const CentroidSketch& sketch,
                 const Plan& plan);

  void label(Slice rows, KeptCodes kept);
  // Returns how many exact scores label() would take, and changes no label.
  std::uint64_t count_exact_scores(Slice rows);

 private:
  struct Query {
    double squares = 0;
    Hit best{};
    kernels::cpu::CodeCandidate leader{};  // Of the tile that is being scanned.
  };

  void search(Slice rows, KeptCodes kept);
  void load(std::size_t query, std::uint64_t row, KeptCodes kept);
  void scan(Slice tile, Slice panel);
  void release();
  void score(std::size_t query, std::uint32_t centroid);

  const Labelling& job_;
  const RowBlock centroids_;
  const CentroidSketch& sketch_;
  const Plan& plan_;
  const std::size_t stride_ = kernels::cpu::padded_dims(plan_.dims);
  const std::size_t code_bytes_ = plan_.kernels->query_bytes(sketch_.view().encoding, plan_.dims);
  const std::size_t tile_rows_ = kernels::round_up(plan_.codes_tile_rows, kernels::cpu::kCodeBlockRows);
  const std::size_t block_rows_;  // How many rows are searched at a time.
  kernels::cpu::SketchEncoder encoder_;

  // For each row of a block.
  std::vector<Query> queries_;
  std::vector<kernels::cpu::CodedQuery> coded_;
  std::vector<float> floors_;
  AlignedBuffer<double> values_{block_rows_ * stride_};
  AlignedBuffer<std::int8_t> codes_{block_rows_ * code_bytes_};

  AlignedBuffer<kernels::cpu::CodeCandidate> candidates_{plan_.kernels->code_panel_queries * tile_rows_};
  std::vector<kernels::cpu::CodeCandidate> held_;
  AlignedBuffer<double> centroid_{stride_};
  std::uint64_t exact_scores_ = 0;
};

}  // namespace hrxdb::backend::cpu
