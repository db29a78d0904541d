#include "search/rules/planner.h"

#include <algorithm>
#include <bit>

#include "search/rules/lone_search.h"

namespace hrxdb {
namespace {

// Depths up to this cost much the same.
constexpr std::uint64_t kShallowDepth = 256;

// 0 for a shallow depth, and one more for each deepening.
unsigned level_of(std::uint64_t depth) {
  return kernels::ceil_div<unsigned>(std::bit_width((depth - 1) / kShallowDepth),
                                     std::countr_zero(kDeepening));
}

}  // namespace

// Whether the list is likely to end long before k.
bool Planner::is_open_ended(std::size_t query) const {
  return request_.has_threshold(query) ||
         (request_.options().groups && request_.k(query) == request_.most_hits());
}

// The most hits that the sieve can turn down.
std::uint64_t Planner::most_dropped(std::size_t query) const {
  return request_.options().groups ? request_.most_hits() : request_.own(query).excluded_rows.size();
}

std::uint64_t Planner::sure_depth(std::size_t query) const {
  return std::min(request_.k(query) + most_dropped(query), request_.most_hits());
}

std::uint64_t Planner::first_depth(std::size_t query) const {
  const Forecast& forecast = searcher_.forecast;
  const std::uint64_t kept =
      std::min(request_.k(query), is_open_ended(query) ? forecast.length.value() : kAllRows);
  return std::min(kept + std::min(most_dropped(query), forecast.dropped.value()), request_.most_hits());
}

Progress Planner::scan_to(std::uint64_t depth) const {
  return {depth <= searcher_.limits.depth ? Step::kScan : Step::kSearchAlone, depth};
}

Progress Planner::first_step(std::size_t query) const {
  if (!request_.own(query).only_rows) return scan_to(first_depth(query));
  const std::size_t listed = request_.allowed_rows(query).size();
  if (listed <= searcher_.limits.listed) return {Step::kScoreList, listed};
  return {Step::kSearchAlone, first_depth(query)};
}

void Planner::plan_deeper(std::size_t query, std::span<const Hit> ranked, Progress& progress) const {
  const Limits& limits = searcher_.limits;
  const Groups& groups = request_.options().groups;
  const std::uint64_t depth = ranked.size();
  std::uint64_t next = std::min(depth * kDeepening, sure_depth(query));

  if (progress.step == Step::kScan) {
    // Over streamed rows, a pass for a few queries costs as much as one for all.
    if (progress.dropped < limits.dropped * (searcher_.engine->is_streamed() ? kDeepening : 1)) {
      progress = scan_to(next);
      return;
    }
    if (!groups || request_.own(query).excluded_rows.size() >= limits.dropped) {
      progress = {Step::kSearchAlone, first_depth(query)};
      return;
    }
  }

  // If crowds filled the list, leaving them out does more than depth. That still grows, as there may be many.
  if (progress.crowds.observe(groups, ranked, progress.hits) > depth / 2) {
    next = progress.step == Step::kScan ? first_depth(query) : std::min(next, depth + depth / 4 + 1);
  }
  if (next > limits.depth) {
    progress = {Step::kSearchAlone, next};
  } else {
    progress.step = Step::kScanPastCrowds;
    progress.depth = next;
  }
}

bool Planner::go_together(const Progress& first, const Progress& other) const {
  if (other.step != first.step) return false;
  if (first.step == Step::kScoreList) return true;
  if (searcher_.is_approximate) return first.step == Step::kScan && other.depth == first.depth;
  return level_of(other.depth) == level_of(first.depth) && first.crowds.goes_with(other.crowds);
}

void Planner::learn(std::size_t query, const Progress& progress) const {
  if (searcher_.is_approximate) return;
  if (is_open_ended(query)) searcher_.forecast.length.observe(progress.hits.size());
  if (most_dropped(query) > 0) searcher_.forecast.dropped.observe(progress.dropped);
}

}  // namespace hrxdb
