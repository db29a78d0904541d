// Applies the rules that an engine does not know: a query's own exclusions, and one hit for each group.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "hrxdb/rules.h"

namespace hrxdb {

// Call start() for each query, and then admits() for its rows, best first. Its memory is reused.
class PostFilter {
 public:
  void start(std::span<const std::uint64_t> excluded_rows, const Groups& groups) {
    excluded_.assign(excluded_rows.begin(), excluded_rows.end());
    std::ranges::sort(excluded_);
    groups_ = groups.get();
    for (const std::uint32_t word : marked_words_) taken_[word] = 0;
    marked_words_.clear();
  }

  // Whether the row is a hit. If so, no later row of its group is.
  bool admits(std::uint64_t row) {
    if (std::ranges::binary_search(excluded_, row)) return false;
    if (groups_ == nullptr) return true;
    const std::uint32_t group = (*groups_)[row];
    if (group / 64 >= taken_.size()) taken_.resize(group / 64 + 1);
    std::uint64_t& word = taken_[group / 64];
    const std::uint64_t bit = std::uint64_t{1} << (group % 64);
    if ((word & bit) != 0) return false;
    if (word == 0) marked_words_.push_back(group / 64);
    word |= bit;
    return true;
  }

 private:
  std::vector<std::uint64_t> excluded_;
  const std::vector<std::uint32_t>* groups_ = nullptr;
  std::vector<std::uint64_t> taken_;  // A bit for each group.
  std::vector<std::uint32_t> marked_words_;
};

}  // namespace hrxdb
