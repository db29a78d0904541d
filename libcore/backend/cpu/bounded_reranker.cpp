// Finds the exact best k among an index's candidates. It bounds each one by its stored 8-bit code, and scores
// only those whose bound reaches the floor.
#include "backend/bounded_reranker.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/cpu/selection.h"

namespace hrxdb::backend {
namespace {

constexpr std::size_t kRowsInFlight = 6;

// The query is widened to 16 bits, which every instruction set can multiply and add in one step.
std::int32_t dot_of(const std::int8_t* code, std::span<const std::int16_t> query) {
  std::int32_t sum = 0;
  for (std::size_t i = 0; i < query.size(); ++i) sum += std::int16_t{code[i]} * query[i];
  return sum;
}

class CpuBoundedReranker final : public BoundedReranker {
 public:
  CpuBoundedReranker(Source corpus, std::span<const float> axis, RowBlock records,
                     const DeviceOptions& options)
      : corpus_{std::move(corpus)},
        axis_{axis},
        records_{records},
        plan_{corpus_.dims, {.threads = 1, .memory_bytes = options.memory_bytes, .schedule = "scan=rows"}},
        parallel_{options.threads} {}

  std::uint64_t rerank(const Batch& batch, HitLists candidates, std::uint64_t depth,
                       HitLists lists) override {
    const std::size_t width = plan_.kernels->panel_queries;
    batch.for_each_part(plan_.pass_queries, plan_.dims, [&](const Batch& pass, std::size_t first) {
      queries_.reserve(pass.count);
      selection_.reserve(pass.count);
      parallel_.for_each_slice(pass.count, width, [&](Slice panel, unsigned) {
        queries_.prepare_panel(pass, panel.begin);
        queries_.encode(pass.metric,
                        {.encoding = Encoding::kSketch8, .dims = plan_.dims, .axis = axis_.data()},
                        panel.begin, panel.end);
      });
      selection_.start({pass, queries_}, lists.from(first, batch.k));
      const auto candidates_of = [&](std::size_t query) {
        return candidates.hits.subspan((first + query) * depth, candidates.counts[first + query]);
      };
      // Even a single query's candidates are divided among the threads, as each may cost a page fault.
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
    });
    std::uint64_t rescored = 0;
    for (ThreadScratch& scratch : scratch_) rescored += std::exchange(scratch.rows_rescored, 0);
    return rescored;
  }

 private:
  struct alignas(kCacheLineBytes) ThreadScratch {
    std::vector<double> widened;
    std::uint64_t rows_rescored = 0;
  };

  // Replaces each score by a bound on the row's merit.
  void bound(Metric metric, std::size_t query, std::span<Hit> candidates) const {
    const std::uint32_t length = kernels::sketch_dims(plan_.dims);
    const std::int8_t* bytes = queries_.code(query, Encoding::kSketch8);
    const std::vector<std::int16_t> code(bytes, bytes + length);
    const kernels::cpu::CodedQuery& coded = queries_.coded(query);
    const float query_step = kernels::query_step(length);

    for (std::size_t i = 0; i < candidates.size(); ++i) {
      if (i + kRowsInFlight < candidates.size()) {
        kernels::cpu::prefetch_row(records_, candidates[i + kRowsInFlight].row);
      }
      const std::byte* record = records_.row(candidates[i].row);
      kernels::SketchRow row;
      std::memcpy(&row, record, sizeof row);
      const auto dot =
          static_cast<float>(dot_of(reinterpret_cast<const std::int8_t*>(record + sizeof row), code));
      const float bound = kernels::merit_bound(dot, kernels::sketch_coeffs(metric, row, query_step),
                                               coded.weight, coded.along);
      // Only a damaged record gives NaN.
      candidates[i].score = std::isnan(bound) ? kernels::kInfinity : bound;
    }
  }

  // The highest bounds come first, as they raise the floor soonest.
  void select(Metric metric, std::size_t query, std::span<Hit> bounded, ThreadScratch& scratch) {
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

  const Source corpus_;
  const Segments segments_{corpus_.segments};
  const std::span<const float> axis_;
  const RowBlock records_;
  const cpu::Plan plan_;
  Parallel parallel_;
  cpu::PreparedQueries queries_{plan_};
  cpu::Selection selection_;
  std::vector<ThreadScratch> scratch_{parallel_.size()};
};

}  // namespace

std::unique_ptr<BoundedReranker> BoundedReranker::make(Source corpus, std::span<const float> axis,
                                                       RowBlock records, const DeviceOptions& options) {
  return std::make_unique<CpuBoundedReranker>(std::move(corpus), axis, records, options);
}

}  // namespace hrxdb::backend
