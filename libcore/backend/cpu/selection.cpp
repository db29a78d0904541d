// Keeps each query's best hits in a heap, raises its floor, and sorts the hits at the end of a pass.
#include "backend/cpu/selection.h"

#include <algorithm>

#include "base/aligned_buffer.h"
#include "kernels/contract/better.h"
#include "kernels/contract/bound.h"
#include "kernels/cpu/primitives.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::Better;
using kernels::Key;

// Long enough for a radix sort to beat comparisons, even where each thread would have a list of its own.
constexpr std::size_t kLongListHits = 1 << 15;

// A key has room for 32 bits of the row.
bool suits_radix_sort(std::span<const Hit> hits) {
  return hits.size() >= kLongListHits &&
         std::ranges::all_of(hits, [](const Hit& hit) { return hit.row <= UINT32_MAX; });
}

// Drops the worst hit for a better one, in one walk down the heap.
void replace_worst(std::span<Hit> heap, const Hit& hit, Better better) {
  std::size_t hole = 0;
  for (std::size_t child = 1; child < heap.size(); child = 2 * hole + 1) {
    child += child + 1 < heap.size() && better(heap[child], heap[child + 1]) ? 1 : 0;
    if (better(heap[child], hit)) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = hit;
}

}  // namespace

void Selection::reserve(std::size_t count) {
  if (count <= locks_.size()) return;
  floors_ = std::vector<std::atomic<float>>(count);
  worst_ = std::vector<std::atomic<float>>(count);
  best_.resize(count);
  rescored_ = std::vector<std::atomic<std::uint64_t>>(count);
  locks_ = std::vector<std::mutex>(count);
}

void Selection::start(const Pass& pass, HitLists lists) {
  start(pass.batch, lists);
  set_floors(pass);
}

void Selection::start(const Pass& pass, HitHandler handler) {
  metric_ = pass.batch.metric;
  handler_ = std::move(handler);
  set_floors(pass);
}

void Selection::start(const Batch& batch, HitLists lists) {
  metric_ = batch.metric;
  k_ = batch.k;
  lists_ = lists;
  handler_ = {};
  std::fill_n(lists.counts.begin(), batch.count, 0);
}

void Selection::set_floors(const Pass& pass) {
  const Batch& batch = pass.batch;
  most_rescored_ = UINT64_MAX;
  for (std::size_t query = 0; query < batch.count; ++query) {
    const kernels::ScoreBand band = batch.band(query);
    const float worst_score = kernels::oriented(metric_, band.worst);
    floors_[query].store(kernels::merit_floor(metric_, worst_score, pass.queries.squares(query)),
                         std::memory_order_relaxed);
    worst_[query].store(band.worst, std::memory_order_relaxed);
    best_[query] = band.best;
    rescored_[query].store(0, std::memory_order_relaxed);
  }
}

std::optional<Hit> Selection::add_to_heap(std::size_t query, std::span<const Hit> hits) {
  const Better better{metric_};
  const std::span heap = lists_.hits.subspan(query * k_, k_);
  std::uint64_t& count = lists_.counts[query];
  for (const Hit& hit : hits) {
    if (count < k_) {
      heap[count++] = hit;
      if (count == k_) std::ranges::make_heap(heap, better);
    } else if (better(hit, heap.front())) {
      replace_worst(heap, hit, better);
    }
  }
  return count < k_ ? std::nullopt : std::optional{heap.front()};
}

void Selection::offer(std::size_t query, double query_squares, std::span<const Hit> hits) {
  if (handler_) return handler_(query, hits);
  const std::lock_guard lock{locks_[query]};
  const std::optional<Hit> worst = add_to_heap(query, hits);
  if (!worst) return;
  // An unchanged floor is not stored, as that would take its cache line from the other threads.
  const float raised = kernels::merit_floor(metric_, worst->score, query_squares);
  if (raised <= floor(query)) return;
  floors_[query].store(raised, std::memory_order_relaxed);
  worst_[query].store(kernels::oriented(metric_, worst->score), std::memory_order_relaxed);
}

void Selection::charge(std::size_t query, std::uint64_t rows) {
  if (rescored_[query].fetch_add(rows, std::memory_order_relaxed) + rows <= most_rescored_) return;
  const std::lock_guard lock{locks_[query]};
  floors_[query].store(kernels::kInfinity, std::memory_order_relaxed);
}

void Selection::finish(std::size_t query) { std::ranges::sort(hits_of(query), Better{metric_}); }

void Selection::finish(Parallel& parallel, std::size_t count, std::size_t per_task) {
  parallel.for_each(count, per_task, [&](std::size_t query, unsigned) {
    if (!suits_radix_sort(hits_of(query))) finish(query);
  });
  for (std::size_t query = 0; query < count; ++query) {
    if (suits_radix_sort(hits_of(query))) sort_by_radix(parallel, hits_of(query));
  }
}

void Selection::sort_by_radix(Parallel& parallel, std::span<Hit> hits) {
  AlignedBuffer<Key> buffer{hits.size()};
  const std::span keys{buffer.data(), hits.size()};
  std::ranges::transform(hits, keys.begin(), [&](const Hit& hit) {
    return kernels::make_key(kernels::oriented(metric_, hit.score), static_cast<std::uint32_t>(hit.row));
  });
  kernels::cpu::sort(parallel,
                     {.keys = kernels::array_of(keys), .sorted_keys = keys.data(), .descending = true});
  std::ranges::transform(keys, hits.begin(), [&](Key key) {
    return Hit{kernels::key_row(key), kernels::oriented(metric_, kernels::key_value(key))};
  });
  sort_bytes_ = std::max<std::uint64_t>(sort_bytes_, 3 * keys.size_bytes());  // The sort has two copies.
}

}  // namespace hrxdb::backend::cpu
