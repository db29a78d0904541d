#include "search/rules/crowds.h"

#include <utility>

namespace hrxdb {
namespace {

// A group with this many rows in one query's list is all but sure to be in the lists of similar queries.
constexpr std::ptrdiff_t kCrowdRows = 8;

std::vector<std::uint32_t> sorted_groups(const Groups& groups, std::span<const Hit> hits) {
  std::vector<std::uint32_t> numbers(hits.size());
  std::ranges::transform(hits, numbers.begin(), [&](const Hit& hit) { return (*groups)[hit.row]; });
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

std::uint64_t Crowds::observe(const Groups& groups, std::span<const Hit> ranked, std::span<const Hit> hits) {
  taken_ = sorted_groups(groups, hits);
  const std::vector<std::uint32_t> listed = sorted_groups(groups, ranked);
  std::uint64_t crowded_rows = 0;
  for (auto run = listed.begin(); run != listed.end();) {
    const auto end = std::upper_bound(run, listed.end(), *run);
    if (end - run >= kCrowdRows && std::ranges::binary_search(taken_, *run)) {
      crowds_.push_back(*run);
      crowded_rows += end - run;
    }
    run = end;
  }
  std::ranges::sort(crowds_);
  crowds_.erase(std::ranges::unique(crowds_).begin(), crowds_.end());
  return crowded_rows;
}

RowSet Crowds::excluded(const Request& request) const {
  if (crowds_.empty()) return request.options().excluded;
  // The last entry stands for all larger numbers.
  std::vector<bool> is_crowd(std::size_t{crowds_.back()} + 2);
  for (const std::uint32_t group : crowds_) is_crowd[group] = true;

  const std::vector<std::uint32_t>& groups = *request.options().groups;
  RowSet::Bitmap words = request.excluded_words();
  request.searcher().for_each(words.size(), 64, [&](std::size_t word, unsigned) {
    const RowRange rows = RowRange{word * 64, word * 64 + 64} & request.rows();
    std::uint64_t bits = 0;
    for (std::uint64_t row = rows.begin; row < rows.end; ++row) {
      bits |= std::uint64_t{is_crowd[std::min<std::size_t>(groups[row], is_crowd.size() - 1)]} << (row % 64);
    }
    words[word] |= bits;
  });
  return RowSet::from_bitmap(std::move(words));
}

}  // namespace hrxdb
