// Tracks the groups that dominate a query's list in a grouped search. Each group gives only one hit, so its
// other rows waste the list. Once such a group has its hit, a bitmap keeps its rows out of the next scan,
// which queries with the same large groups can share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "hrxdb/row_set.h"
#include "search/request.h"

namespace hrxdb {

// A group with this many rows in one query's list is all but sure to be in the lists of similar queries.
inline constexpr std::ptrdiff_t kLargeGroupRows = 8;

inline std::vector<std::uint32_t> sorted_groups(const Groups& groups, std::span<const Hit> hits) {
  std::vector<std::uint32_t> numbers(hits.size());
  std::ranges::transform(hits, numbers.begin(), [&](const Hit& hit) { return (*groups)[hit.row]; });
  std::ranges::sort(numbers);
  return numbers;
}

class LargeGroups {
 public:
  // Records the large groups in the engine's list `ranked` that already have a hit in `hits`. Returns how
  // many rows of `ranked` belong to them.
  std::uint64_t observe(const Groups& groups, std::span<const Hit> ranked, std::span<const Hit> hits) {
    taken_ = sorted_groups(groups, hits);
    const std::vector<std::uint32_t> listed = sorted_groups(groups, ranked);
    std::uint64_t large_group_rows = 0;
    for (auto run = listed.begin(); run != listed.end();) {
      const auto end = std::upper_bound(run, listed.end(), *run);
      if (end - run >= kLargeGroupRows && std::ranges::binary_search(taken_, *run)) {
        large_.push_back(*run);
        large_group_rows += end - run;
      }
      run = end;
    }
    std::ranges::sort(large_);
    large_.erase(std::ranges::unique(large_).begin(), large_.end());
    return large_group_rows;
  }

  // Whether two queries can share a scan: each must already have a hit from all of the other's large groups.
  [[nodiscard]] bool goes_with(const LargeGroups& other) const {
    return std::ranges::includes(other.taken_, large_) && std::ranges::includes(taken_, other.large_);
  }

  // The rows of the large groups, plus the rows that the request excludes.
  [[nodiscard]] RowSet excluded(const Request& request) const {
    if (large_.empty()) return request.options().excluded;
    // The last entry, always false, stands for all higher group numbers.
    std::vector<bool> is_large(std::size_t{large_.back()} + 2);
    for (const std::uint32_t group : large_) is_large[group] = true;

    const std::vector<std::uint32_t>& groups = *request.options().groups;
    RowSet::Bitmap words = request.excluded_words();
    request.searcher().for_each(words.size(), 64, [&](std::size_t word, unsigned) {
      const RowRange rows = RowRange{word * 64, word * 64 + 64} & request.rows();
      std::uint64_t bits = 0;
      for (std::uint64_t row = rows.begin; row < rows.end; ++row) {
        bits |= std::uint64_t{is_large[std::min<std::size_t>(groups[row], is_large.size() - 1)]}
                << (row % 64);
      }
      words[word] |= bits;
    });
    return RowSet::from_bitmap(std::move(words));
  }

 private:
  // Both are sorted.
  std::vector<std::uint32_t> taken_;  // The groups that have a hit.
  std::vector<std::uint32_t> large_;
};

}  // namespace hrxdb
