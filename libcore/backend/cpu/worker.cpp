// Scans a tile of stored values, by rows for a few queries or by panels for many, then rescores.
#include "backend/cpu/worker.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/contract/bound.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::BoundCoeffs;
using kernels::cpu::padded_dims;

constexpr BoundCoeffs kNotEligible{};
constexpr BoundCoeffs kAlwaysRescored{0, kernels::kInfinity, 0};

// With a longer list, ranking the nominees costs more than the exact scores that it saves.
constexpr std::uint64_t kShortListHits = 64;

// score_all widens a few rows at a time, as many as fit the L1 cache, and takes each query past them.
constexpr std::size_t kMaxWidenedRows = 16;
std::size_t widened_rows(const Plan& plan) {
  return std::clamp<std::size_t>((24 << 10) / (padded_dims(plan.dims) * sizeof(double)), 1, kMaxWidenedRows);
}

std::size_t tile_stride(const Plan& plan) {
  return std::max(plan.rows_tile_rows, plan.panels_tile_rows) + kernels::cpu::kSpareRows;
}

std::size_t packed_words(const Plan& plan) {
  return kernels::round_up(plan.panels_tile_rows, plan.kernels->group_rows) *
         plan.kernels->packed_words(plan.dims);
}

}  // namespace

Worker::Worker(const Plan& plan)
    : plan_{plan},
      kernels_{*plan.kernels},
      stride_{tile_stride(plan)},
      packed_{packed_words(plan)},
      widened_{widened_rows(plan) * padded_dims(plan.dims)},
      squares_(stride_),
      exact_squares_(stride_),
      coeffs_{stride_},
      hits_(stride_),
      floors_(kernels_.panel_queries),
      dots_(kernels_.panel_queries * stride_),
      candidates_{kernels_.panel_queries * stride_},
      candidate_counts_(kernels_.panel_queries) {
  ranked_.reserve(stride_);
}

std::size_t Worker::bytes(const Plan& plan) {
  const std::size_t words_per_row = 9 + 2 * plan.kernels->panel_queries;
  return packed_words(plan) * sizeof(kernels::cpu::Word) +
         widened_rows(plan) * padded_dims(plan.dims) * sizeof(double) +
         tile_stride(plan) * (words_per_row * sizeof(float) + sizeof(Hit)) + sizeof(Worker);
}

PassCounts Worker::take_counts() { return std::exchange(counts_, {}); }

void Worker::search(const Tile& tile, const Pass& pass, Selection& selection) {
  std::fill_n(exact_squares_.begin(), tile.values.rows, 0);
  if (plan_.scan_for(pass.batch.count) == CpuScan::kRows) {
    scan_rows(tile, pass, selection);
  } else {
    scan_panels(tile, pass, selection);
  }
}

void Worker::scan_rows(const Tile& tile, const Pass& pass, Selection& selection) {
  for (std::size_t first = 0; first < pass.batch.count; first += kernels_.panel_queries) {
    const std::size_t count = std::min(kernels_.panel_queries, pass.batch.count - first);
    kernels_.for_rows(tile.values)
        .scan_rows(tile.values, pass.queries.units(first), count, squares_.data(), dots_.data(), stride_);
    if (first == 0) make_coeffs(tile, pass, kernels::cpu::rows_precision(plan_.dims));

    for (std::size_t column = 0; column < count; ++column) {
      const float* dots = dots_.data() + column * stride_;
      const std::size_t found =
          kernels_.nominate(dots, coeffs_.view(), tile.values.rows, pass.queries.weights(first)[column],
                            selection.floor(first + column), candidates_.data());
      if (found > 0) rescore(tile, pass, first + column, {{candidates_.data(), found}, dots, 1}, selection);
    }
  }
}

void Worker::scan_panels(const Tile& tile, const Pass& pass, Selection& selection) {
  kernels_.for_rows(tile.values).pack_rows(tile.values, squares_.data(), packed_.data());
  make_coeffs(tile, pass, kernels_.panel_precision(plan_.dims));

  for (std::size_t first = 0; first < pass.batch.count; first += kernels_.panel_queries) {
    const std::size_t count = std::min(kernels_.panel_queries, pass.batch.count - first);
    for (std::size_t column = 0; column < floors_.size(); ++column) {
      floors_[column] = column < count ? selection.floor(first + column) : kernels::kInfinity;
    }
    kernels_.scan_panel(packed_.data(), coeffs_.view(), tile.values.rows, plan_.dims,
                        {pass.queries.panel(first), pass.queries.weights(first), floors_.data(), count},
                        {candidates_.data(), candidate_counts_.data(), stride_, dots_.data()});

    for (std::size_t column = 0; column < count; ++column) {
      const std::span rows{candidates_.data() + column * stride_, candidate_counts_[column]};
      if (!rows.empty())
        rescore(tile, pass, first + column, {rows, dots_.data() + column, kernels_.panel_queries}, selection);
    }
  }
}

void Worker::make_coeffs(const Tile& tile, const Pass& pass, kernels::cpu::Precision precision) {
  const Batch& batch = pass.batch;
  const std::size_t rows = tile.values.rows;
  if (!kernels_.make_coeffs(batch.metric, precision, squares_.data(), rows, coeffs_.view())) {
    // FP32 cannot tell a bad row from a huge one, or a zero row from a tiny one. FP64 can.
    for (std::size_t row = 0; row < rows; ++row) {
      if (kernels::cpu::is_ordinary(squares_[row])) continue;
      const double squares = widen(tile.values, row, widened_.data());
      if (!counts_.inspect(tile.first_row + row, squares, batch.metric)) {
        coeffs_.view().set(row, kNotEligible);
      } else {
        coeffs_.view().set(row, squares == 0 ? kernels::row_coeffs(batch.metric, 0, 1, 0) : kAlwaysRescored);
      }
    }
  }
  pass.exclude(tile, coeffs_.view());
}

void Worker::rescore(const Tile& tile, const Pass& pass, std::size_t query, Nominees nominees,
                     Selection& selection) {
  const float weight = *pass.queries.weights(query);
  ranked_.clear();
  for (const std::uint32_t row : nominees.rows) {
    const BoundCoeffs coeffs = coeffs_.view().get(row);
    if (!kernels::is_eligible(coeffs)) continue;  // Its bound was NaN.
    const float bound = kernels::merit_bound(nominees.dots[row * nominees.stride], coeffs, weight);
    ranked_.push_back({std::isnan(bound) ? kernels::kInfinity : bound, row});
  }

  // The nominees' own hits raise the floor of a short list. So the highest bound goes first, and
  // each hit is offered at once, which often rules out the rest.
  const bool floor_rises = pass.batch.k <= kShortListHits && !selection.hands_on_hits();
  std::size_t count = 0;
  const auto offer = [&] {
    if (count > 0)
      selection.offer(query, pass.queries.squares(query), {hits_.data(), std::exchange(count, 0)});
  };
  for (auto next = ranked_.begin(); next != ranked_.end(); ++next) {
    if (floor_rises) {
      std::iter_swap(next, std::ranges::max_element(next, ranked_.end(), {}, &RankedRow::bound));
      if (next->bound < selection.floor(query)) break;
    }
    const float score = score_in_tile(tile, next->row, pass, query);
    if (selection.may_enter(query, score)) hits_[count++] = {tile.first_row + next->row, score};
    if (floor_rises) offer();
  }
  offer();
}

float Worker::score_in_tile(const Tile& tile, std::uint32_t row, const Pass& pass, std::size_t query) {
  ++counts_.rows_rescored;
  kernels_.for_rows(tile.values).widen_row(tile.values, row, widened_.data());
  double& squares = exact_squares_[row];
  if (squares == 0 && kernels::is_cosine(pass.batch.metric))
    squares = kernels_.exact_dot(widened_.data(), widened_.data(), plan_.dims);
  return pass.queries.exact_score(pass.batch.metric, query, widened_.data(), squares);
}

double Worker::widen(const RowBlock& rows, std::size_t row, double* values) const {
  kernels_.for_rows(rows).widen_row(rows, row, values);
  return kernels_.exact_dot(values, values, plan_.dims);
}

float Worker::score(const RowBlock& row, const Pass& pass, std::size_t query) {
  const double squares = widen(row, 0, widened_.data());
  if (!PassCounts{}.inspect(0, squares, pass.batch.metric)) return NAN;
  return pass.queries.exact_score(pass.batch.metric, query, widened_.data(), squares);
}

void Worker::collect_row_stats(const Tile& tile) {
  // Any query will do, as only the squares are wanted.
  std::fill_n(widened_.data(), padded_dims(plan_.dims), 0);
  kernels_.for_rows(tile.values)
      .scan_rows(tile.values, reinterpret_cast<const float*>(widened_.data()), 1, squares_.data(),
                 dots_.data(), stride_);
  for (std::size_t row = 0; row < tile.values.rows; ++row) {
    if (kernels::cpu::is_ordinary(squares_[row])) continue;
    counts_.inspect(tile.first_row + row, widen(tile.values, row, widened_.data()), Metric::kCosine);
  }
}

void Worker::score_all(const Tile& tile, const Pass& pass, float* scores, std::uint64_t corpus_rows) {
  const std::size_t step = widened_rows(plan_);
  const auto widened = [&](std::size_t index) { return widened_.data() + index * padded_dims(plan_.dims); };
  std::array<double, kMaxWidenedRows> squares{};
  std::array<bool, kMaxWidenedRows> eligible{};

  for (std::size_t first = 0; first < tile.values.rows; first += step) {
    const std::size_t count = std::min<std::size_t>(step, tile.values.rows - first);
    const std::uint64_t first_row = tile.first_row + first;
    for (std::size_t i = 0; i < count; ++i) {
      squares[i] = widen(tile.values, first + i, widened(i));
      eligible[i] =
          counts_.inspect(first_row + i, squares[i], pass.batch.metric) && !pass.excludes(first_row + i);
    }
    for (std::size_t query = 0; query < pass.batch.count; ++query) {
      float* line = scores + query * corpus_rows + first_row;
      for (std::size_t i = 0; i < count; ++i) {
        line[i] =
            eligible[i] ? pass.queries.exact_score(pass.batch.metric, query, widened(i), squares[i]) : NAN;
      }
    }
  }
}

}  // namespace hrxdb::backend::cpu
