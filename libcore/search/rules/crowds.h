// Groups so large that their rows crowd all others out of a query's list. Once such a group has its hit, a
// bitmap keeps it out of later scans, which queries that have met the same crowds can share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "hrxdb/row_set.h"
#include "search/request.h"

namespace hrxdb {

class Crowds {
 public:
  // Finds the crowds in `ranked`, a list that gave the query too few `hits`. Returns how many rows they fill.
  std::uint64_t observe(const Groups& groups, std::span<const Hit> ranked, std::span<const Hit> hits);

  // Whether each query already has a hit from all of the other's crowds.
  [[nodiscard]] bool goes_with(const Crowds& other) const {
    return std::ranges::includes(other.taken_, crowds_) && std::ranges::includes(taken_, other.crowds_);
  }

  // The rows of the crowds, and those that the request excludes.
  [[nodiscard]] RowSet excluded(const Request& request) const;

 private:
  // Both are sorted.
  std::vector<std::uint32_t> taken_;  // The groups that have a hit.
  std::vector<std::uint32_t> crowds_;
};

}  // namespace hrxdb
