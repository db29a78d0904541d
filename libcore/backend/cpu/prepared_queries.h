// The queries of one pass, in the forms that the kernels read.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "backend/cpu/plan.h"
#include "backend/engine.h"
#include "base/aligned_buffer.h"

namespace hrxdb::backend::cpu {

class PreparedQueries {
 public:
  explicit PreparedQueries(const Plan& plan)
      : plan_{plan},
        stride_{kernels::cpu::padded_dims(plan.dims)},
        words_{plan.kernels->packed_words(plan.dims)} {}

  // The memory for so many queries, with their state in the Selection.
  static std::size_t bytes(const Plan& plan, std::size_t count);

  void reserve(std::size_t count);
  // Prepares queries [first, first + panel_queries) of a batch for which there is room. Threads may
  // prepare different panels at once.
  void prepare_panel(const Batch& batch, std::size_t first);
  // The part of that which exact_score() needs.
  void prepare_exact(const Batch& batch, std::size_t first);

  // Encodes prepared queries for this sketch. Threads may encode different ones at once.
  void encode(Metric metric, const kernels::cpu::SketchView& sketch, std::size_t first, std::size_t end);

  // The exact score of a padded row, whose Σx² only the cosine metrics need.
  [[nodiscard]] float exact_score(Metric metric, std::size_t query, const double* row,
                                  double row_squares) const;
  // The same for a stored row. `widened` has room for it with its padding.
  float rescore(Metric metric, std::size_t query, const RowBlock& rows, std::size_t row,
                double* widened) const;
  // Tests the bound of an FP32 estimate of the block's first row, which is far less work than its exact
  // score.
  [[nodiscard]] bool may_reach(Metric metric, std::size_t query, const RowBlock& row, float floor) const;
  [[nodiscard]] double squares(std::size_t query) const { return squares_[query]; }

  // For scans: the padded queries from `first` on at unit length, or the panel that starts there.
  [[nodiscard]] const float* units(std::size_t first) const { return units_.data() + first * stride_; }
  [[nodiscard]] const kernels::cpu::Word* panel(std::size_t first) const {
    return panels_.data() + first * words_;
  }
  [[nodiscard]] const float* weights(std::size_t first) const { return &weights_[first]; }
  [[nodiscard]] const std::int8_t* code(std::size_t first, Encoding sketch) const {
    return codes_.data() + first * plan_.kernels->query_bytes(sketch, plan_.dims);
  }
  [[nodiscard]] const kernels::cpu::CodedQuery& coded(std::size_t query) const { return coded_[query]; }
  // The floor for bounds on zoom * merit, rounded down.
  [[nodiscard]] float zoomed(std::size_t query, float floor) const {
    const float product = floor * coded_[query].zoom;
    return std::max(product * (product > 0 ? 1 - 0x1p-22F : 1 + 0x1p-22F) - 0x1p-126F, kernels::kNoFloor);
  }

  [[nodiscard]] std::size_t capacity() const { return squares_.size(); }

 private:
  [[nodiscard]] const double* exact(std::size_t query) const { return exact_.data() + query * stride_; }

  const Plan& plan_;
  std::size_t stride_;
  std::size_t words_;
  AlignedBuffer<double> exact_;
  AlignedBuffer<float> units_;
  AlignedBuffer<kernels::cpu::Word> panels_;
  AlignedBuffer<std::int8_t> codes_;
  std::vector<kernels::cpu::CodedQuery> coded_;
  std::vector<double> squares_;
  std::vector<float> weights_;
};

}  // namespace hrxdb::backend::cpu
