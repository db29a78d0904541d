// Packs query vectors into panels and documents into tiles, and runs scan_maxima on each pair of those.
#include "backend/cpu/document_scanner.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hrxdb::backend::cpu {
namespace {

// Limits the memory for maxima where documents are short.
constexpr std::size_t kMostTileDocuments = 48;

}  // namespace

void QueryVectors::prepare(const Plan& plan, const Batch& batch) {
  const kernels::cpu::Kernels& table = *plan.kernels;
  const std::size_t dims = plan.dims;
  starts_.clear();
  for (std::size_t query = 0; query <= batch.count; ++query)
    starts_.push_back(batch.first_vector(query) - batch.first_vector(0));
  norms_.resize(starts_.back());
  vector_words_ = table.packed_words(plan.dims);
  const std::size_t words = kernels::round_up(vector_count(), table.panel_queries) * vector_words_;
  words_.reserve(words);
  std::fill_n(words_.data(), words, 0);

  std::vector<float> unit(kernels::cpu::padded_dims(plan.dims));
  for (std::size_t i = 0; i < vector_count(); ++i) {
    const std::span values = batch.values(0, batch.count, dims).subspan(i * dims, dims);
    double squares = 0;
    for (const double value : values) squares += value * value;
    norms_[i] = std::sqrt(squares);
    const double shrink = 1 / kernels::query_length(squares);
    std::ranges::transform(values, unit.begin(),
                           [&](double value) { return static_cast<float>(value * shrink); });
    const std::size_t column = i % table.panel_queries;
    table.pack_query(unit.data(), plan.dims, words_.data() + (i - column) * vector_words_ + column);
  }
}

float QueryVectors::score_bound(std::size_t query, const float* maxima) const {
  // The norms, and a sum of up to 2^16 terms, are each off by at most 2^-37 of the terms' magnitudes.
  constexpr double kSumError = 0x1p-32;
  double sum = 0;
  double magnitudes = 0;
  for (std::size_t i = starts_[query]; i < starts_[query + 1]; ++i) {
    const double term = norms_[i] * maxima[i];
    sum += term;
    magnitudes += std::fabs(term);
  }
  // The score is rounded in the same way, and rounding keeps the order of two numbers.
  return static_cast<float>(sum + kSumError * magnitudes);
}

DocumentScanner::DocumentScanner(const Plan& plan)
    : kernels_{*plan.kernels},
      dims_{plan.dims},
      tile_rows_{whole_groups(plan.panels_tile_rows)},
      owners_(tile_rows_),
      packed_{tile_rows_ * kernels_.packed_words(dims_)},
      squares_(tile_rows_),
      coeffs_(4 * tile_rows_) {}

void DocumentScanner::start(const QueryVectors& queries, Handler handler) {
  queries_ = &queries;
  handler_ = std::move(handler);
  stride_ = kernels::round_up(queries.vector_count(), kernels_.panel_queries);
  documents_.clear();
  runs_.clear();
}

void DocumentScanner::add(std::uint64_t row, const RowBlock& vectors) {
  if (documents_.size() == kMostTileDocuments) scan_tile(false);
  maxima_.resize(std::max(maxima_.size(), (documents_.size() + 1) * stride_));
  std::fill_n(maxima_of(documents_.size()), stride_, -kernels::kInfinity);
  documents_.push_back({row});
  for (std::size_t done = append(vectors); done < vectors.rows;) {
    scan_tile(true);
    done += append(vectors.slice(done, vectors.rows - done));
  }
}

std::size_t DocumentScanner::bytes() const {
  return (tile_rows_ * (kernels_.packed_words(dims_) + 6) + maxima_.size()) * sizeof(float);
}

kernels::cpu::TileCoeffs DocumentScanner::coeffs_from(std::size_t first) {
  float* const values = &coeffs_[first];
  return {values, values + tile_rows_, values + 2 * tile_rows_, values + 3 * tile_rows_};
}

// Adds as many of the last document's vectors as the tile has room for, and returns their number.
std::size_t DocumentScanner::append(const RowBlock& vectors) {
  const auto leads_to_them = [&](const RowBlock& earlier) {
    return earlier.row(earlier.rows) == vectors.data && earlier.dtype == vectors.dtype &&
           earlier.stride_bytes == vectors.stride_bytes;
  };
  if (runs_.empty() || !leads_to_them(runs_.back().vectors)) {
    const std::size_t first =
        runs_.empty() ? 0 : runs_.back().first + whole_groups(runs_.back().vectors.rows);
    if (first == tile_rows_) return 0;
    runs_.push_back({vectors.slice(0, 0), first});
  }
  Run& run = runs_.back();
  const std::size_t begin = run.first + run.vectors.rows;
  const std::size_t count = std::min<std::size_t>(vectors.rows, tile_rows_ - begin);
  run.vectors.rows += count;
  // The rest of the last group repeats its last vector.
  std::fill(owners_.data() + begin, owners_.data() + whole_groups(begin + count), documents_.size() - 1);
  return count;
}

void DocumentScanner::pack(const Run& run) {
  float* const squares = &squares_[run.first];
  const kernels::cpu::TileCoeffs coeffs = coeffs_from(run.first);
  const std::size_t rows = whole_groups(run.vectors.rows);
  run.vectors.check();
  kernels_.for_rows(run.vectors)
      .pack_rows(run.vectors, squares, packed_.data() + run.first * kernels_.packed_words(dims_));
  if (kernels_.make_coeffs(Metric::kInnerProduct, kernels_.panel_precision(dims_), squares, rows, coeffs))
    return;

  for (std::size_t i = 0; i < rows; ++i) {
    if (kernels::cpu::is_ordinary(squares[i])) continue;
    if (!all_finite(run.vectors.slice(std::min<std::size_t>(i, run.vectors.rows - 1), 1)))
      documents_[owners_[run.first + i]].is_bad = true;
    // The product of a tiny vector with a unit one is at most its norm. A huge one gets no bound.
    coeffs.set(i, {.scale = 0, .slack = squares[i] < 1 ? 4 * kernels::kTinyNorm : kernels::kInfinity});
  }
}

// `continues` says that the last document has more vectors, so that it stays open.
void DocumentScanner::scan_tile(bool continues) {
  for (const Run& run : runs_) pack(run);
  for (std::size_t first = 0; first < stride_; first += kernels_.panel_queries) {
    for (const Run& run : runs_) {
      kernels_.scan_maxima(packed_.data() + run.first * kernels_.packed_words(dims_), coeffs_from(run.first),
                           whole_groups(run.vectors.rows), dims_, queries_->panel(first),
                           {&owners_[run.first], &maxima_[first], stride_});
    }
  }
  runs_.clear();

  const std::size_t done = documents_.size() - (continues ? 1 : 0);
  for (std::size_t i = 0; i < done; ++i)
    handler_(documents_[i].row, documents_[i].is_bad ? nullptr : maxima_of(i));
  if (continues && done > 0) std::copy_n(maxima_of(done), stride_, maxima_of(0));
  documents_.erase(documents_.begin(), documents_.begin() + static_cast<std::ptrdiff_t>(done));
}

}  // namespace hrxdb::backend::cpu
