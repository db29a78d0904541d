// Converts each query to FP64 for the exact score, and to a unit vector, a panel or a sketch code for scans.
#include "backend/cpu/prepared_queries.h"

#include <algorithm>

#include "kernels/contract/bound.h"
#include "kernels/cpu/sketch_encoder.h"

namespace hrxdb::backend::cpu {

std::size_t PreparedQueries::bytes(const Plan& plan, std::size_t count) {
  return count * (kernels::cpu::padded_dims(plan.dims) * (sizeof(double) + sizeof(float)) +
                  plan.kernels->query_bytes(Encoding::kSketch8, plan.dims) +
                  plan.kernels->packed_words(plan.dims) * sizeof(kernels::cpu::Word) + 2 * kCacheLineBytes);
}

void PreparedQueries::reserve(std::size_t count) {
  const std::size_t columns = kernels::round_up(count, plan_.kernels->panel_queries);
  if (columns <= capacity()) return;
  exact_.reserve(columns * stride_);
  units_.reserve(columns * stride_);
  panels_.reserve(columns * words_);
  codes_.reserve(columns * plan_.kernels->query_bytes(Encoding::kSketch8, plan_.dims));
  coded_.resize(columns);
  weights_.resize(columns);
  squares_.resize(columns);
}

void PreparedQueries::prepare_exact(const Batch& batch, std::size_t first) {
  for (std::size_t query = first; query < std::min(first + plan_.kernels->panel_queries, batch.count);
       ++query) {
    double* exact = exact_.data() + query * stride_;
    std::fill(std::copy_n(batch.queries + query * plan_.dims, plan_.dims, exact), exact + stride_, 0);
    squares_[query] = plan_.kernels->exact_dot(exact, exact, plan_.dims);
  }
}

void PreparedQueries::prepare_panel(const Batch& batch, std::size_t first) {
  prepare_exact(batch, first);
  const std::size_t width = plan_.kernels->panel_queries;
  const std::size_t count = std::min(width, batch.count - first);
  for (std::size_t query = first; query < first + count; ++query) {
    weights_[query] = kernels::query_weight(batch.metric, squares_[query]);
    const double scale = 1 / kernels::query_length(squares_[query]);
    std::transform(exact(query), exact(query) + stride_, units_.data() + query * stride_,
                   [&](double value) { return static_cast<float>(value * scale); });
  }

  if (plan_.scan_for(batch.count) != CpuScan::kPanels) return;
  kernels::cpu::Word* words = panels_.data() + first * words_;
  std::fill_n(words, width * words_, 0);
  for (std::size_t column = 0; column < count; ++column) {
    plan_.kernels->pack_query(units(first + column), plan_.dims, words + column);
  }
}

void PreparedQueries::encode(Metric metric, const kernels::cpu::SketchView& sketch, std::size_t first,
                             std::size_t end) {
  kernels::cpu::SketchEncoder encoder{*plan_.kernels, sketch.axis_values(), sketch.direction_values()};
  const std::size_t code_bytes = plan_.kernels->query_bytes(sketch.encoding, plan_.dims);
  for (std::size_t query = first; query < end; ++query) {
    coded_[query] = encoder.encode_query(sketch.encoding, metric, exact(query), squares_[query],
                                         codes_.data() + query * code_bytes);
  }
}

float PreparedQueries::exact_score(Metric metric, std::size_t query, const double* row,
                                   double row_squares) const {
  return plan_.kernels->exact_score(metric, exact(query), squares_[query], row, row_squares, plan_.dims);
}

bool PreparedQueries::may_reach(Metric metric, std::size_t query, const RowBlock& row, float floor) const {
  const auto [dot, squares] = plan_.kernels->for_rows(row).estimate_row(row, units(query));
  if (!kernels::cpu::is_ordinary(squares)) return true;
  return kernels::merit_bound(dot, kernels::cpu::rows_precision(plan_.dims).coeffs(metric, squares),
                              weights_[query]) >= floor;
}

float PreparedQueries::rescore(Metric metric, std::size_t query, const RowBlock& rows, std::size_t row,
                               double* widened) const {
  plan_.kernels->for_rows(rows).widen_row(rows, row, widened);
  const double squares =
      kernels::is_cosine(metric) ? plan_.kernels->exact_dot(widened, widened, plan_.dims) : 0;
  return exact_score(metric, query, widened, squares);
}

}  // namespace hrxdb::backend::cpu
