// Takes a block of rows through every tile of centroids, so that both stay in the cache.
#include "backend/cpu/centroid_search.h"

#include <algorithm>
#include <utility>

#include "backend/assigner.h"
#include "kernels/contract/clustering.h"

namespace hrxdb::backend::cpu {
namespace {

constexpr std::size_t kBlockValues = 24 << 10;
constexpr std::size_t kMostBlockRows = 96;
constexpr std::size_t kMostHeldCentroids = 16 << 10;
constexpr kernels::cpu::CodeCandidate kNoLeader{kNoCluster, 0, -kernels::kInfinity};

}  // namespace

CentroidSearch::CentroidSearch(const Labelling& job, std::span<const float> centroids,
                               const CentroidSketch& sketch, const Plan& plan)
    : job_{job},
      centroids_{source_of(centroids, plan.dims).segments.front()},
      sketch_{sketch},
      plan_{plan},
      block_rows_{kernels::round_up(std::clamp<std::size_t>(kBlockValues / plan.dims, 1, kMostBlockRows),
                                    plan.kernels->code_panel_queries)},
      encoder_{*plan.kernels, sketch.view().axis_values(), sketch.view().direction_values()},
      queries_(block_rows_),
      coded_(block_rows_),
      floors_(block_rows_) {
  std::fill_n(codes_.data(), block_rows_ * code_bytes_, 0);
}

void CentroidSearch::label(Slice rows, KeptCodes kept) {
  for (std::uint64_t first = rows.begin; first < rows.end; first += block_rows_) {
    const Slice block{first, std::min<std::uint64_t>(first + block_rows_, rows.end)};
    search(block, kept);
    for (std::size_t i = 0; i < block.size(); ++i) {
      if (queries_[i].best.row == kNoCluster) continue;
      job_.labels[first + i] = static_cast<std::uint32_t>(queries_[i].best.row);
      job_.scores[first + i] = queries_[i].best.score;
    }
  }
}

std::uint64_t CentroidSearch::count_exact_scores(Slice rows) {
  exact_scores_ = 0;
  for (std::uint64_t first = rows.begin; first < rows.end; first += block_rows_)
    search({first, std::min<std::uint64_t>(first + block_rows_, rows.end)}, {});
  return exact_scores_;
}

void CentroidSearch::search(Slice rows, KeptCodes kept) {
  for (std::size_t query = 0; query < rows.size(); ++query) load(query, rows.begin + query, kept);
  const std::size_t panel_queries = plan_.kernels->code_panel_queries;
  // A row without a label has no floor, and takes the whole of its first tile as candidates.
  Slice tile{0, kernels::cpu::kCodeBlockRows};
  for (; tile.begin < centroids_.rows; tile = {tile.end, tile.end + tile_rows_}) {
    for (std::size_t first = 0; first < rows.size(); first += panel_queries) {
      scan({tile.begin, std::min<std::uint64_t>(tile.end, centroids_.rows)},
           {first, std::min<std::uint64_t>(first + panel_queries, rows.size())});
      if (held_.size() >= kMostHeldCentroids) release();
    }
  }
  release();
}

void CentroidSearch::load(std::size_t query, std::uint64_t row, KeptCodes kept) {
  const double squares = job_.squares[row];
  queries_[query] = {squares, {kNoCluster, kernels::kInfinity}, kNoLeader};
  floors_[query] = kernels::kInfinity;
  if (!kernels::has_score(job_.metric, squares)) return;

  const RowBlock block = job_.segments.tile_at(row, 1).values;
  double* const values = values_.data() + query * stride_;
  plan_.kernels->for_rows(block).widen_row(block, 0, values);
  std::int8_t* const code = codes_.data() + query * code_bytes_;
  if (kept.queries != nullptr && kept.queries[row].zoom != 0) {
    coded_[query] = kept.queries[row];
    std::copy_n(kept.codes + row * code_bytes_, code_bytes_, code);
  } else {
    coded_[query] = encoder_.encode_query(sketch_.view().encoding, job_.metric, values, squares, code);
    if (kept.queries != nullptr) {
      kept.queries[row] = coded_[query];
      std::copy_n(code, code_bytes_, kept.codes + row * code_bytes_);
    }
  }
  floors_[query] = kernels::kNoFloor;
  if (job_.labels[row] < centroids_.rows) score(query, job_.labels[row]);
}

void CentroidSearch::scan(Slice tile, Slice panel) {
  const std::size_t first = panel.begin;
  const kernels::cpu::CodePanel codes{codes_.data() + first * code_bytes_, &coded_[first], &floors_[first],
                                      panel.size()};
  for (kernels::cpu::CodeCandidate candidate : sketch_.scan(tile, codes, candidates_.data())) {
    candidate.row += static_cast<std::uint32_t>(tile.begin);
    candidate.query += static_cast<std::uint32_t>(first);
    Query& query = queries_[candidate.query];
    if (candidate.row == query.best.row) continue;
    if (candidate.bound > query.leader.bound) std::swap(candidate, query.leader);
    if (candidate.row != kNoCluster) held_.push_back(candidate);
  }
  for (std::size_t query = first; query < panel.end; ++query) {
    const std::uint32_t leader = std::exchange(queries_[query].leader, kNoLeader).row;
    if (leader != kNoCluster) score(query, leader);
  }
}

// Scores the held candidates that still reach their floors.
void CentroidSearch::release() {
  for (const auto& [centroid, query, bound] : held_) {
    if (bound >= floors_[query]) score(query, centroid);
  }
  held_.clear();
}

void CentroidSearch::score(std::size_t query, std::uint32_t centroid) {
  const Metric metric = job_.metric;
  Query& own = queries_[query];
  if (!kernels::has_score(metric, own.squares)) return;
  ++exact_scores_;
  plan_.kernels->for_rows(centroids_).widen_row(centroids_, centroid, centroid_.data());
  const double* const point = centroid_.data();
  const double squares = kernels::is_cosine(metric) ? plan_.kernels->exact_dot(point, point, plan_.dims) : 0;
  const float score = plan_.kernels->exact_score(metric, values_.data() + query * stride_, own.squares, point,
                                                 squares, plan_.dims);
  if (std::pair{score, std::uint64_t{centroid}} >= std::pair{own.best.score, own.best.row}) return;
  own.best = {centroid, score};
  floors_[query] = kernels::merit_floor(metric, score, own.squares, coded_[query].zoom);
}

}  // namespace hrxdb::backend::cpu
