#include "index/binary/reranker.h"

#include <algorithm>
#include <cstring>

#include "store/corpus_impl.h"

namespace hrxdb::index::binary {
namespace {

constexpr std::size_t kRowsInFlight = 6;

// Shorts let any instruction set multiply and add in one step.
std::int32_t dot_of(const std::int8_t* code, std::span<const std::int16_t> query) {
  std::int32_t sum = 0;
  for (std::size_t i = 0; i < query.size(); ++i) sum += std::int16_t{code[i]} * query[i];
  return sum;
}

}  // namespace

Reranker::Reranker(const Sections& sections, const Corpus& corpus, const DeviceOptions& options,
                   Parallel& parallel)
    : sections_{sections},
      corpus_{corpus},
      blocks_{corpus.impl().blocks()},
      plan_{corpus.dims(), {.threads = 1, .memory_bytes = options.memory_bytes, .schedule = "scan=rows"}},
      parallel_{parallel} {}

void Reranker::rerank(const backend::Batch& batch, backend::HitLists candidates, std::uint64_t depth,
                      backend::HitLists lists) {
  const std::size_t width = plan_.kernels->panel_queries;
  for (std::size_t first = 0; first < batch.count; first += plan_.pass_queries) {
    const backend::Batch pass =
        batch.part(first, std::min(plan_.pass_queries, batch.count - first), plan_.dims);
    queries_.reserve(pass.count);
    selection_.reserve(pass.count);
    parallel_.for_each_slice(pass.count, width, [&](Slice panel, unsigned) {
      queries_.prepare_panel(pass, panel.begin);
      queries_.encode(pass.metric, sections_.axis.data(), panel.begin, panel.end);
    });
    selection_.start({pass, queries_}, lists.from(first, batch.k));
    const auto candidates_of = [&](std::size_t query) {
      return candidates.hits.subspan((first + query) * depth, candidates.counts[first + query]);
    };
    // A lone query's candidates are shared out too, as each may be on a page that is not yet mapped.
    const std::size_t shares = kernels::ceil_div<std::size_t>(parallel_.size(), pass.count);
    parallel_.for_each(pass.count * shares, [&](std::size_t task, unsigned) {
      const std::span all = candidates_of(task / shares);
      const std::size_t begin = all.size() * (task % shares) / shares;
      const std::size_t end = all.size() * (task % shares + 1) / shares;
      bound(pass.metric, task / shares, all.subspan(begin, end - begin));
    });
    parallel_.for_each(pass.count, [&](std::size_t query, unsigned thread) {
      select(pass.metric, query, candidates_of(query), scratch_[thread]);
    });
  }
}

void Reranker::bound(Metric metric, std::size_t query, std::span<Hit> candidates) const {
  const std::uint32_t length = kernels::sketch_dims(plan_.dims);
  const std::size_t record_bytes = sketch_record_bytes(plan_.dims);
  const RowBlock records{sections_.sketch.data(), corpus_.rows(), static_cast<std::uint32_t>(record_bytes),
                         DType::kI8, record_bytes};
  const std::vector<std::int16_t> code(queries_.code(query), queries_.code(query) + length);
  const kernels::cpu::CodedQuery& coded = queries_.coded(query);
  const float query_step = kernels::query_step(length);

  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (i + kRowsInFlight < candidates.size()) {
      kernels::cpu::prefetch_row(records, candidates[i + kRowsInFlight].row);
    }
    const std::byte* record = records.row(candidates[i].row);
    kernels::SketchRow row;
    std::memcpy(&row, record, sizeof row);
    const auto dot =
        static_cast<float>(dot_of(reinterpret_cast<const std::int8_t*>(record + sizeof row), code));
    const float bound =
        kernels::merit_bound(dot, kernels::sketch_terms(metric, row, query_step), coded.weight, coded.along);
    // Only a damaged record gives NaN.
    candidates[i].score = std::isnan(bound) ? kernels::kInfinity : bound;
  }
}

// The highest bounds come first, as they raise the floor soonest.
void Reranker::select(Metric metric, std::size_t query, std::span<Hit> bounded, Scratch& scratch) {
  scratch.widened.resize(kernels::cpu::padded_dims(plan_.dims));
  std::ranges::make_heap(bounded, {}, &Hit::score);
  while (!bounded.empty() && bounded.front().score >= queries_.zoomed(query, selection_.floor(query))) {
    const std::uint64_t row = bounded.front().row;
    std::ranges::pop_heap(bounded, {}, &Hit::score);
    bounded = bounded.first(bounded.size() - 1);
    if (!bounded.empty()) kernels::cpu::prefetch_row(segments_.locate(bounded.front().row, 1).values, 0);

    const Hit hit{
        row, queries_.rescore(metric, query, segments_.tile_at(row, 1).values, 0, scratch.widened.data())};
    if (selection_.may_enter(query, hit.score)) selection_.offer(query, queries_.squares(query), {&hit, 1});
    ++scratch.rows_rescored;
  }
  selection_.finish(query);
}

std::uint64_t Reranker::rows_rescored() const {
  std::uint64_t total = 0;
  for (const Scratch& scratch : scratch_) total += scratch.rows_rescored;
  return total;
}

}  // namespace hrxdb::index::binary
