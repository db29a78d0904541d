// The best hits so far of each query in a pass, shared by all threads.
//
// A query's hits form a heap, worst on top, in the very place where they are to be returned. So k and the
// number of threads cost no memory, and every thread prunes with the true k-th score of all rows seen.
// Threads come here only with rows that beat the floor, which soon makes the lock a rare event.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/pass.h"
#include "backend/engine.h"
#include "base/thread_pool.h"
#include "kernels/contract/key.h"

namespace hrxdb::backend::cpu {

// For each row of a range, a bit for each family that has voted for it. All threads share it.
class VoteMasks {
 public:
  void open(RowRange rows) {
    first_row_ = rows.begin;
    voted_.assign(rows.size(), 0);
  }

  // Sets the family of each query in the next pass.
  void set_families(std::span<const std::uint8_t> families) { families_ = families; }

  void cast(std::size_t query, std::span<const Hit> hits) {
    for (const Hit& hit : hits) {
      std::atomic_ref{voted_[hit.row - first_row_]}.fetch_or(std::uint64_t{1} << families_[query],
                                                             std::memory_order_relaxed);
    }
  }

  void count(unsigned min_votes, std::vector<kernels::Votes>& votes) const {
    for (std::size_t i = 0; i < voted_.size(); ++i) {
      if (voted_[i] == 0 || static_cast<unsigned>(std::popcount(voted_[i])) < min_votes) continue;
      votes.push_back({first_row_ + i, voted_[i]});
    }
  }

 private:
  std::uint64_t first_row_ = 0;
  std::vector<std::uint64_t> voted_;
  std::span<const std::uint8_t> families_;
};

class Selection {
 public:
  using HitHandler = std::function<void(std::size_t query, std::span<const Hit> hits)>;

  void reserve(std::size_t count);
  void start(const Pass& pass, HitLists lists);
  // Starts a pass whose hits all go to `handler`, on any thread. The floors stay at the queries' score
  // bounds.
  void start(const Pass& pass, HitHandler handler);
  // Starts without floors, for a scan that fills the lists itself and needs them only sorted.
  void start(const Batch& batch, HitLists lists);

  [[nodiscard]] bool hands_on_hits() const { return static_cast<bool>(handler_); }

  // Floors only rise, so a stale value is safe and reading needs no lock.
  [[nodiscard]] float floor(std::size_t query) const {
    return floors_[query].load(std::memory_order_relaxed);
  }

  // Whether a row with this score is worth offering, so that other rows need not take the lock. It is false
  // for NaN, and for a score outside the query's bounds.
  [[nodiscard]] bool may_enter(std::size_t query, float score) const {
    const kernels::ScoreBand band{worst_[query].load(std::memory_order_relaxed), best_[query]};
    return band.admits(kernels::oriented(metric_, score));
  }

  // Takes exactly scored rows that may enter, in any order.
  void offer(std::size_t query, double query_squares, std::span<const Hit> hits);

  // Limits the rows that each query of the pass may score exactly. start() lifts the limit.
  void limit_rescoring(std::uint64_t rows) { most_rescored_ = rows; }
  // Counts rows that a query has scored. One that passes the limit is abandoned: it gets a floor that no row
  // reaches, and its hits mean nothing.
  void charge(std::size_t query, std::uint64_t rows);
  [[nodiscard]] bool is_abandoned(std::size_t query) const { return rescored_[query] > most_rescored_; }

  // Puts the best first, once all rows have been offered.
  void finish(std::size_t query);
  // Sorts the first `count` queries' hits: `per_task` short lists to a task, and each long list on all
  // threads.
  void finish(Parallel& parallel, std::size_t count, std::size_t per_task);

  // The most memory that sorting a long list has taken.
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
  HitHandler handler_;
  std::vector<std::atomic<float>> floors_;
  std::vector<std::atomic<float>> worst_;  // The oriented k-th score, or until there is one, the bound.
  std::vector<float> best_;
  std::vector<std::atomic<std::uint64_t>> rescored_;
  std::uint64_t most_rescored_ = UINT64_MAX;
  std::vector<std::mutex> locks_;
};

}  // namespace hrxdb::backend::cpu
