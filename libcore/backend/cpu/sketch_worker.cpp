// Scans the tiles of a sketch, then screens its candidates in FP32 and gives the rest their exact scores.
#include "backend/cpu/sketch_worker.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/mapped_file.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::cpu::CodeCandidate;
using kernels::cpu::padded_dims;
using kernels::cpu::SketchView;

constexpr std::uint8_t kChargeRows = 32;
// A head's bound takes the two tails to be parallel. Those of a row that will be a hit are partly so.
constexpr float kUnlikelyTailShare = 0.8F;
constexpr std::size_t kQueueRows = 8;

// A page fault maps about this much of a file, and takes as long as several reads through its descriptor.
// So scattered rows are read that way, until mapping them all would have been as quick.
constexpr std::uint64_t kFaultBytes = 64 << 10;
constexpr std::uint64_t kCopiesPerFault = 4;

std::size_t padded_rows(std::size_t rows) { return kernels::round_up(rows, kernels::cpu::kCodeBlockRows); }

}  // namespace

SketchWorker::SketchWorker(const Plan& plan, const Segments& segments, Selection& selection)
    : plan_{plan},
      segments_{segments},
      selection_{selection},
      coeffs_{padded_rows(plan.codes_tile_rows)},
      candidates_{plan.kernels->code_panel_queries * plan.codes_tile_rows},
      copies_left_{segments.bytes() / kFaultBytes * kCopiesPerFault / plan.threads},
      copied_{plan.dims},
      widened_{padded_dims(plan.dims)} {
  held_.reserve(plan.held_rows);
  queue_.reserve(kQueueRows);
  hits_.reserve(kQueueRows);
}

std::size_t SketchWorker::bytes(const Plan& plan) {
  return CoeffArrays::bytes(padded_rows(plan.codes_tile_rows)) +
         plan.kernels->code_panel_queries * plan.codes_tile_rows * sizeof(CodeCandidate) +
         (plan.held_rows + kQueueRows) * sizeof(Candidate) +
         padded_dims(plan.dims) * (sizeof(float) + sizeof(double)) + sizeof(SketchWorker);
}

PassCounts SketchWorker::take_counts() {
  uncharged_.clear();
  return std::exchange(counts_, {});
}

template <typename RowOf, typename QueryOf>
void SketchWorker::scan(const SketchView& sketch, kernels::cpu::CodePanel panel, const RowOf& row_of,
                        const QueryOf& query_of, const Pass& pass) {
  std::array<float, kernels::cpu::kMostCodePanelQueries> floors{};
  for (std::size_t i = 0; i < panel.count; ++i) floors[i] = floor(query_of(i), pass);
  panel.floors = floors.data();
  const std::size_t found = plan_.kernels->for_sketch(sketch.encoding)
                                .scan_codes(sketch, coeffs_.view(), panel, candidates_.data());
  rescore_queue(pass);  // The queued rows were prefetched, and have had the scan's time to arrive.

  const float unlikely_tails = kUnlikelyTailShare * sketch.stats.tail;
  for (const CodeCandidate& nominated : std::span{candidates_.data(), found}) {
    const auto query = static_cast<std::uint32_t>(query_of(nominated.query));
    const float latest = floor(query, pass);
    if (nominated.bound < latest) continue;
    const float size = kernels::is_cosine(pass.batch.metric) ? 1 : sketch.rows[nominated.row].norm;
    const float doubt =
        coeffs_.view().slack[nominated.row] + unlikely_tails * size * pass.queries.coded(query).zoom;
    const bool promising = nominated.bound - doubt >= latest;
    const Candidate candidate{row_of(nominated.row), nominated.bound, query, promising};
    if (promising) enqueue(candidate, pass);
    hold(candidate, pass);
  }
}

void SketchWorker::search(const Tile& tile, const SketchView& sketch, const Pass& pass) {
  const MappedFile* file = tile.values.file;
  if (file != nullptr) file->check(sketch.rows, sketch.count * sizeof(kernels::SketchRow));
  make_coeffs(tile, sketch, pass);
  const std::size_t panel_queries = plan_.kernels->code_panel_queries;
  uncharged_.resize(pass.batch.count);

  for (std::size_t first = 0; first < pass.batch.count; first += panel_queries) {
    scan(
        sketch,
        {.codes = pass.queries.code(first, sketch.encoding),
         .queries = &pass.queries.coded(first),
         .count = std::min(panel_queries, pass.batch.count - first)},
        [&](std::size_t row) { return tile.first_row + row; },
        [&](std::size_t query) { return first + query; }, pass);
  }
  // Any bytes are safe to scan as codes, so they are checked now that the scan has brought them into the
  // cache.
  if (file != nullptr)
    file->check(sketch.codes, kernels::cpu::codes_bytes(sketch.encoding, sketch.dims, sketch.count));
}

void SketchWorker::search(std::span<const std::uint32_t> rows, const SketchView& sketch,
                          std::span<const std::uint32_t> queries, const Pass& pass) {
  uncharged_.resize(pass.batch.count);
  if (sketch.count == 0) {
    for (const std::uint32_t query : queries) {
      for (const std::uint32_t row : rows) {
        if (!pass.excludes(row)) enqueue({row, kernels::kInfinity, query, true}, pass);
      }
    }
    return;
  }
  plan_.kernels->make_sketch_coeffs(pass.batch.metric, sketch, coeffs_.view());
  for (std::size_t row = 0; row < padded_rows(rows.size()); ++row) {
    if (row >= rows.size() || pass.excludes(rows[row])) coeffs_.view().set(row, {});
  }

  const std::size_t code_bytes = plan_.kernels->query_bytes(sketch.encoding, plan_.dims);
  const std::size_t panel_queries = plan_.kernels->code_panel_queries;
  std::array<kernels::cpu::CodedQuery, kernels::cpu::kMostCodePanelQueries> coded{};
  gathered_codes_.reserve(panel_queries * code_bytes);
  for (std::size_t first = 0; first < queries.size(); first += panel_queries) {
    const std::span own = queries.subspan(first, std::min(panel_queries, queries.size() - first));
    for (std::size_t i = 0; i < own.size(); ++i) {
      std::copy_n(pass.queries.code(own[i], sketch.encoding), code_bytes,
                  gathered_codes_.data() + i * code_bytes);
      coded[i] = pass.queries.coded(own[i]);
    }
    scan(
        sketch, {.codes = gathered_codes_.data(), .queries = coded.data(), .count = own.size()},
        [&](std::size_t row) { return rows[row]; }, [&](std::size_t query) { return own[query]; }, pass);
  }
}

void SketchWorker::finish(const Pass& pass) {
  rescore_queue(pass);
  drop_losers(pass);
  release(held_.size(), pass);
}

void SketchWorker::make_coeffs(const Tile& tile, const SketchView& sketch, const Pass& pass) {
  const kernels::cpu::TileCoeffs& coeffs = coeffs_.view();
  if (!plan_.kernels->make_sketch_coeffs(pass.batch.metric, sketch, coeffs)) {
    for (std::size_t row = 0; row < sketch.count; ++row) {
      counts_.inspect(tile.first_row + row, sketch.rows[row].norm, pass.batch.metric);
    }
  }
  for (std::size_t row = sketch.count; row < padded_rows(sketch.count); ++row) coeffs.set(row, {});
  pass.exclude(tile, coeffs);
}

float SketchWorker::floor(std::size_t query, const Pass& pass) const {
  return pass.queries.zoomed(query, selection_.floor(query));
}

void SketchWorker::hold(const Candidate& candidate, const Pass& pass) {
  held_.push_back(candidate);
  if (held_.size() < plan_.held_rows) return;
  drop_losers(pass);
  if (held_.size() > plan_.held_rows / 2) release(bring_likely_survivors_forward(pass), pass);
}

// Moves about half of the held rows to the front, and returns their number. Those that lead their floors by
// most would be rescored in the end anyway, whereas a later floor is likely to rule out the others.
std::size_t SketchWorker::bring_likely_survivors_forward(const Pass& pass) {
  const auto lead = [&](const Candidate& held) { return held.bound - floor(held.query, pass); };
  std::array<float, 63> sample{};
  for (std::size_t i = 0; i < sample.size(); ++i) sample[i] = lead(held_[i * held_.size() / sample.size()]);
  float* const median = &sample[sample.size() / 2];
  std::ranges::nth_element(sample, median);

  std::size_t count = 0;
  for (Candidate& held : held_) {
    if (held.rescored || lead(held) >= *median) std::swap(held, held_[count++]);
  }
  return count;
}

// Rescores the first `count` held rows, and forgets them.
void SketchWorker::release(std::size_t count, const Pass& pass) {
  const std::span released = std::span{held_}.first(count);
  const auto done =
      std::ranges::remove_if(released, [](const Candidate& held) { return held.rescored != 0; });
  rescore(released.first(count - done.size()), pass);
  counts_.survivors += count;
  held_.erase(held_.begin(), held_.begin() + static_cast<std::ptrdiff_t>(count));
}

void SketchWorker::drop_losers(const Pass& pass) {
  std::erase_if(held_, [&](const Candidate& held) { return held.bound < floor(held.query, pass); });
}

void SketchWorker::enqueue(const Candidate& candidate, const Pass& pass) {
  const RowBlock row = segments_.locate(candidate.row, 1).values;
  if (!copies(row)) kernels::cpu::prefetch_row(row, 0);
  queue_.push_back(candidate);
  if (queue_.size() == kQueueRows) rescore_queue(pass);
}

void SketchWorker::rescore_queue(const Pass& pass) {
  rescore(queue_, pass);
  queue_.clear();
}

void SketchWorker::rescore(std::span<const Candidate> candidates, const Pass& pass) {
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (i + kQueueRows < candidates.size()) {
      const RowBlock later = segments_.locate(candidates[i + kQueueRows].row, 1).values;
      if (!copies(later)) kernels::cpu::prefetch_row(later, 0);
    }
    const std::size_t query = candidates[i].query;
    if (candidates[i].bound >= floor(query, pass)) score(candidates[i], pass);

    const bool query_ends = i + 1 == candidates.size() || candidates[i + 1].query != query;
    if (hits_.size() < (query_ends ? 1 : kQueueRows)) continue;
    selection_.offer(query, pass.queries.squares(query), hits_);
    hits_.clear();
  }
}

// Adds the candidate to hits_ if its exact score could make it one.
void SketchWorker::score(const Candidate& candidate, const Pass& pass) {
  const std::size_t query = candidate.query;
  ++counts_.rows_rescored;
  if (++uncharged_[query] == kChargeRows) selection_.charge(query, std::exchange(uncharged_[query], 0));
  const RowBlock row = fetch(candidate.row);
  if (!pass.queries.may_reach(pass.batch.metric, query, row, selection_.floor(query))) return;
  const float exact = pass.queries.rescore(pass.batch.metric, query, row, 0, widened_.data());
  if (selection_.may_enter(query, exact)) hits_.push_back({candidate.row, exact});
}

RowBlock SketchWorker::fetch(std::uint64_t row) {
  RowBlock values = segments_.locate(row, 1).values;
  if (!copies(values)) {
    values.check();
    return values;
  }
  --copies_left_;
  values.file->copy({values.data, values.row_bytes()}, copied_.data());
  values.data = reinterpret_cast<const std::byte*>(copied_.data());
  return values;
}

}  // namespace hrxdb::backend::cpu
