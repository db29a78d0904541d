// The best hits so far of each query in a pass, shared by all threads.
//
// A query's hits form a heap, worst on top, in the very place where they are to be returned. So k and the
// number of threads cost no memory, and every thread prunes with the true k-th score of all rows seen.
// Threads come here only with rows that beat the floor, which soon makes the lock a rare event.
#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/ballots.h"
#include "backend/cpu/pass.h"
#include "base/thread_pool.h"
#include "kernels/contract/key.h"

namespace hrxdb::backend::cpu {

class Selection {
 public:
  void reserve(std::size_t count);
  void start(const Pass& pass, HitLists lists);
  // Hits become votes instead, and the floors stay at the queries' bounds.
  void start(const Pass& pass, Ballots& ballots);
  // With no floors, for a scan that fills the lists itself and only has them put in order.
  void start(const Batch& batch, HitLists lists);

  // An old value is merely lower, so reading needs no lock.
  [[nodiscard]] float floor(std::size_t query) const {
    return floors_[query].load(std::memory_order_relaxed);
  }

  // Whether a row with this score is worth offering, which spares the others the lock. NaN is not, nor
  // is a score outside the query's bounds.
  [[nodiscard]] bool may_enter(std::size_t query, float score) const {
    const kernels::Band band{worst_[query].load(std::memory_order_relaxed), best_[query]};
    return band.admits(kernels::oriented(metric_, score));
  }

  // Takes exactly scored rows that may enter, in any order.
  void offer(std::size_t query, double query_squares, std::span<const Hit> hits);

  // Puts the best first, once all rows have been offered.
  void finish(std::size_t query);
  // The same for the first `count` queries: short lists so many to a task, and long ones by all threads.
  void finish(Parallel& parallel, std::size_t count, std::size_t per_task);

  // The most that sorting a long list has taken.
  [[nodiscard]] std::uint64_t sort_bytes() const { return sort_bytes_; }

 private:
  [[nodiscard]] std::span<Hit> hits_of(std::size_t query) const {
    return lists_.hits.subspan(query * k_, lists_.counts[query]);
  }
  void set_floors(const Pass& pass);
  void sort_by_radix(Parallel& parallel, std::span<Hit> hits);
  std::optional<Hit> add_to_heap(std::size_t query, std::span<const Hit> hits);

  Metric metric_ = Metric::kCosine;
  std::uint64_t k_ = 0;
  std::uint64_t sort_bytes_ = 0;
  HitLists lists_;
  Ballots* ballots_ = nullptr;
  std::vector<std::atomic<float>> floors_;
  std::vector<std::atomic<float>> worst_;  // The oriented k-th score, or until there is one, the bound.
  std::vector<float> best_;
  std::vector<std::mutex> locks_;
};

}  // namespace hrxdb::backend::cpu
