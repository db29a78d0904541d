// The families that have voted for each row of a range, shared by all threads.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/engine.h"

namespace hrxdb::backend::cpu {

class Ballots {
 public:
  void open(RowRange rows) {
    first_row_ = rows.begin;
    voted_.assign(rows.size(), 0);
  }

  // The families of the queries that come next.
  void seat(std::span<const std::uint8_t> families) { families_ = families; }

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

}  // namespace hrxdb::backend::cpu
