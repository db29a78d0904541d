// Decides the next step for each query of a deepening search (see deepening.h), and how deep it goes.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "search/request.h"
#include "search/rules/deepening.h"
#include "search/rules/large_groups.h"

namespace hrxdb {

enum class NextStep : std::uint8_t {
  kNothing,              // The query has its answer, or an error.
  kScan,                 // Search in a batch with other queries.
  kScanPastLargeGroups,  // The same, but excluding its large groups; see large_groups.h.
  kScoreList,            // Score just the rows of its only_rows list.
  kSearchAlone,          // See search_alone() in deepening.h.
};

struct QueryPlan {
  NextStep step = NextStep::kNothing;
  std::uint64_t depth = 0;    // How many hits the step asks for.
  std::uint64_t dropped = 0;  // How many hits PostFilter removed in the last step.
  // At kNothing, the answer. At kScanPastLargeGroups, the hits so far; that scan excludes their groups, so it
  // will not find them again.
  std::vector<Hit> hits;
  LargeGroups large_groups;
};

// All depths up to this cost about the same.
inline constexpr std::uint64_t kShallowDepth = 256;

// Groups depths of similar cost: 0 up to kShallowDepth, and one more for each further factor of kDeepening.
inline unsigned level_of(std::uint64_t depth) {
  return kernels::ceil_div<unsigned>(std::bit_width((depth - 1) / kShallowDepth),
                                     std::countr_zero(kDeepening));
}

class Planner {
 public:
  explicit Planner(const Request& request) : request_{request}, searcher_{request.searcher()} {}

  [[nodiscard]] QueryPlan first_step(std::size_t query) const {
    if (!request_.own(query).only_rows) return scan_to(first_depth(query));
    const std::size_t listed = request_.allowed_rows(query).size();
    if (listed <= searcher_.limits.listed) return {NextStep::kScoreList, listed};
    return {NextStep::kSearchAlone, first_depth(query)};
  }

  // Plans the retry of a query whose list, `ranked`, was full but had too few hits left after filtering.
  void plan_deeper(std::size_t query, std::span<const Hit> ranked, QueryPlan& plan) const {
    const Limits& limits = searcher_.limits;
    const Groups& groups = request_.options().groups;
    const std::uint64_t depth = ranked.size();
    std::uint64_t next = std::min(depth * kDeepening, sure_depth(query));

    if (plan.step == NextStep::kScan) {
      // When rows are streamed, a pass for one query costs as much as a pass for all, so stay in a shared
      // batch for longer.
      if (plan.dropped < limits.dropped * (searcher_.engine->is_streamed() ? kDeepening : 1)) {
        plan = scan_to(next);
        return;
      }
      if (!groups || request_.own(query).excluded_rows.size() >= limits.dropped) {
        plan = {NextStep::kSearchAlone, first_depth(query)};
        return;
      }
    }

    // If large groups filled most of the list, excluding them helps more than going deeper. The depth still
    // grows a little with each retry, as there may be many such groups.
    if (plan.large_groups.observe(groups, ranked, plan.hits) > depth / 2) {
      next = plan.step == NextStep::kScan ? first_depth(query) : std::min(next, depth + depth / 4 + 1);
    }
    if (next > limits.depth) {
      plan = {NextStep::kSearchAlone, next};
    } else {
      plan.step = NextStep::kScanPastLargeGroups;
      plan.depth = next;
    }
  }

  // Whether two queries may take their next step in one batch. Their depths must be similar, so that a deep
  // query does not slow down a shallow one.
  [[nodiscard]] bool go_together(const QueryPlan& first, const QueryPlan& other) const {
    if (other.step != first.step) return false;
    if (first.step == NextStep::kScoreList) return true;
    if (searcher_.is_approximate) return first.step == NextStep::kScan && other.depth == first.depth;
    return level_of(other.depth) == level_of(first.depth) && first.large_groups.goes_with(other.large_groups);
  }

  // A depth that is certain to leave enough hits after filtering.
  [[nodiscard]] std::uint64_t sure_depth(std::size_t query) const {
    return std::min(request_.k(query) + most_dropped(query), request_.most_hits());
  }

  // Updates the searcher's DepthEstimates with a query that a scan has answered.
  void learn(std::size_t query, const QueryPlan& plan) const {
    if (searcher_.is_approximate) return;
    if (is_open_ended(query)) searcher_.estimates.length.observe(plan.hits.size());
    if (most_dropped(query) > 0) searcher_.estimates.dropped.observe(plan.dropped);
  }

 private:
  // Whether the list is likely to end long before k.
  [[nodiscard]] bool is_open_ended(std::size_t query) const {
    return request_.has_threshold(query) ||
           (request_.options().groups && request_.k(query) == request_.most_hits());
  }

  // The most hits that PostFilter can remove from this query's list.
  [[nodiscard]] std::uint64_t most_dropped(std::size_t query) const {
    return request_.options().groups ? request_.most_hits() : request_.own(query).excluded_rows.size();
  }

  [[nodiscard]] std::uint64_t first_depth(std::size_t query) const {
    const DepthEstimates& estimates = searcher_.estimates;
    const std::uint64_t kept =
        std::min(request_.k(query), is_open_ended(query) ? estimates.length.value() : kAllRows);
    return std::min(kept + std::min(most_dropped(query), estimates.dropped.value()), request_.most_hits());
  }

  [[nodiscard]] QueryPlan scan_to(std::uint64_t depth) const {
    return {depth <= searcher_.limits.depth ? NextStep::kScan : NextStep::kSearchAlone, depth};
  }

  const Request& request_;
  Searcher::Impl& searcher_;
};

}  // namespace hrxdb
