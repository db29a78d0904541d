// Sorts a pass's visits by cell, deals the cells out to the threads, and builds their sketches as they are
// needed.
#include "backend/cpu/cell_scanner.h"

#include <algorithm>
#include <numeric>

#include "base/allowance.h"
#include "base/memory.h"
#include "kernels/cpu/sketch_encoder.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::cpu::codes_bytes;
using kernels::cpu::SketchView;

constexpr std::size_t kPieceTiles = 4;
// Encoding a row takes about as long as scoring it for this many queries.
constexpr std::uint64_t kVisitsToRepay = 12;
// With this many queries for each cell, a visited cell usually has a few panels of them.
constexpr std::uint64_t kPassQueriesPerCell = 4;
constexpr std::uint64_t kDefaultQueryBytes = 256 << 20;

}  // namespace

CellScanner::CellScanner(const Source& source, std::span<const std::uint32_t> starts,
                         std::span<const std::uint32_t> rows, const SketchView& frame,
                         const DeviceOptions& options)
    : source_{source},
      plan_{source.dims, options},
      frame_{frame},
      visits_to_encode_{options.sketch == Sketch::kAuto ? kVisitsToRepay : 0},
      visitor_starts_(starts.size()) {
  plan_.few_queries = SIZE_MAX;  // So that no queries are packed in panels.
  const std::uint64_t query_bytes = std::min(plan_.sketch_budget_bytes / 4, kDefaultQueryBytes);
  pass_queries_ = plan_.pass_queries + std::min(kPassQueriesPerCell * starts.size(),
                                                query_bytes / PreparedQueries::bytes(plan_, 1));

  const auto piece_rows = static_cast<std::uint32_t>(kPieceTiles * plan_.codes_tile_rows);
  std::uint64_t codes = 0;
  for (std::uint32_t cell = 0; cell + 1 < starts.size(); ++cell) {
    for (std::uint32_t first = starts[cell]; first < starts[cell + 1]; first += pieces_.back().rows.size()) {
      pieces_.push_back({cell, rows.subspan(first, std::min(piece_rows, starts[cell + 1] - first)), codes});
      codes += kernels::round_up(pieces_.back().rows.size(), kernels::cpu::kCodeGroupRows);
    }
  }
  if (frame.axis == nullptr) return;
  code_bytes_ = codes_bytes(frame.encoding, source.dims, codes);
  const std::uint64_t bytes = code_bytes_ + codes * sizeof(kernels::SketchRow);
  if (bytes <= std::min(plan_.sketch_budget_bytes - query_bytes, available_memory_bytes() / 2))
    sketch_ = allocate_pages(bytes);
  sketch_bytes_ = sketch_ ? bytes : 0;
}

Pass CellScanner::begin_pass(const Batch& batch) {
  queries_.reserve(batch.count);
  selection_.reserve(batch.count);
  parallel_.for_each_slice(batch.count, plan_.kernels->panel_queries, [&](Slice panel, unsigned) {
    queries_.prepare_panel(batch, panel.begin);
    if (sketch_) queries_.encode(batch.metric, frame_, panel.begin, panel.end);
  });
  return {batch, queries_};
}

void CellScanner::scan(const Pass& pass, std::span<const Visit> visits) {
  // A counting sort. Each start begins as the cell's end, and falls as the visitors are placed.
  std::ranges::fill(visitor_starts_, 0);
  for (const Visit visit : visits) ++visitor_starts_[visit.cell];
  std::partial_sum(visitor_starts_.begin(), visitor_starts_.end(), visitor_starts_.begin());
  visitors_.resize(visits.size());
  for (const Visit visit : visits) visitors_[--visitor_starts_[visit.cell]] = visit.query;
  const auto visitors_of = [&](const Piece& piece) {
    return std::span{visitors_}.first(visitor_starts_[piece.cell + 1]).subspan(visitor_starts_[piece.cell]);
  };

  std::vector<Piece*> visited;
  for (Piece& piece : pieces_) {
    if (!visitors_of(piece).empty()) visited.push_back(&piece);
  }
  parallel_.for_each(visited.size(), [&](std::size_t i, unsigned thread) {
    std::optional<SketchWorker>& worker = workers_[thread];
    scan(*visited[i], visitors_of(*visited[i]), pass,
         worker ? *worker : worker.emplace(plan_, segments_, selection_));
  });
  parallel_.for_each(workers_.size(), [&](std::size_t i, unsigned) {
    if (std::optional<SketchWorker>& worker = workers_[i]) worker->finish(pass);
  });
  for (std::optional<SketchWorker>& worker : workers_)
    rows_rescored_ += worker ? worker->take_counts().rows_rescored : 0;
}

void CellScanner::scan(Piece& piece, std::span<const std::uint32_t> queries, const Pass& pass,
                       SketchWorker& worker) {
  piece.visits += queries.size();
  if (sketch_ && !piece.is_encoded && piece.visits >= visits_to_encode_) {
    encode(piece);
    piece.is_encoded = true;
  }
  SketchView sketch = frame_;
  if (sketch_) {
    sketch.codes = sketch_.get();
    sketch.rows = sketch_rows();
  }
  for (std::size_t first = 0; first < piece.rows.size(); first += plan_.codes_tile_rows) {
    const std::span tile =
        piece.rows.subspan(first, std::min(plan_.codes_tile_rows, piece.rows.size() - first));
    worker.search(tile, piece.is_encoded ? sketch.slice(piece.first_code + first, tile.size()) : SketchView{},
                  queries, pass);
  }
}

void CellScanner::encode(const Piece& piece) {
  // A damaged index may name a row that does not exist. No search takes it for a hit.
  std::vector<std::uint64_t> rows(piece.rows.size());
  std::ranges::transform(piece.rows, rows.begin(),
                         [&](std::uint64_t row) { return std::min(row, source_.rows - 1); });
  AlignedBuffer<float> values{rows.size() * source_.dims};
  source_.gather(rows, {values.data(), rows.size() * source_.dims});
  const RowBlock block{reinterpret_cast<const std::byte*>(values.data()), rows.size(), source_.dims,
                       DType::kF32, source_.dims * sizeof(float)};
  kernels::cpu::SketchEncoder{*plan_.kernels, frame_.axis_values(), frame_.direction_values()}.encode_rows(
      block, 0, block.rows,
      {frame_.encoding, sketch_rows() + piece.first_code,
       sketch_.get() + codes_bytes(frame_.encoding, source_.dims, piece.first_code)});
}

kernels::SketchRow* CellScanner::sketch_rows() const {
  return reinterpret_cast<kernels::SketchRow*>(sketch_.get() + code_bytes_);
}

void CellScanner::report(SearchStats& stats) const {
  stats.rows_rescored += rows_rescored_;
  stats.bytes["workspace"] += PreparedQueries::bytes(plan_, queries_.capacity());
  if (std::ranges::any_of(pieces_, &Piece::is_encoded)) stats.bytes["sketch"] += sketch_bytes_;
}

}  // namespace hrxdb::backend::cpu
