// The loop that batches queries by their next step, and searches again for those with too few hits.
#include "search/rules/deepening.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "io/spill_buffer.h"
#include "kernels/contract/better.h"
#include "search/rules/listed_rows.h"
#include "search/rules/planner.h"

namespace hrxdb {
namespace {

// Each batch is built around the first unanswered query, and includes later queries that need the same step.
// Their hits are held until their turn to be output, and the more hits are held, the smaller the next batch.
class Deepening {
 public:
  explicit Deepening(const Request& request)
      : request_{request},
        searcher_{request.searcher()},
        planner_{request},
        listed_{request},
        scored_{listed_.score_named()},
        plans_(request.size()) {
    searcher_.scratch.filters.resize(searcher_.parallel.size());
    for (const std::size_t query : request.good_queries(0, request.size())) {
      plans_[query] = planner_.first_step(query);
    }
  }

  void run(ResultsBuilder& out) {
    for (std::size_t query = 0; query < plans_.size(); ++query) {
      QueryPlan& plan = plans_[query];
      while (plan.step != NextStep::kNothing && plan.step != NextStep::kSearchAlone) advance(query);
      if (plan.step == NextStep::kSearchAlone) {
        SpillBuffer hits;
        search_alone(request_, query, plan.depth, hits);
        hits.finish();
        hand_over(query, hits, out);
      } else {
        hand_over(query, plan.hits, out);
      }
      waiting_hits_ -= std::exchange(plan, {}).hits.size();
    }
    listed_.finish();
    searcher_.estimates.length.settle();
    searcher_.estimates.dropped.settle();
  }

 private:
  void advance(std::size_t first) {
    const std::size_t room = searcher_.limits.hits - std::min(searcher_.limits.hits, waiting_hits_ * 2 / 3);
    const std::uint64_t depth = choose_members(first, room);
    for (const std::size_t query : members_) waiting_hits_ -= plans_[query].hits.size();
    if (plans_[first].step == NextStep::kScoreList) {
      score_lists(depth);
    } else {
      scan(searcher_.engine && searcher_.engine->is_streamed() ? with_headroom(depth, room) : depth);
    }
    for (const std::size_t query : members_) waiting_hits_ += plans_[query].hits.size();
  }

  // Fills members_ with `first` and the later queries that can share its batch, within `room` hits. Returns
  // the greatest depth among them.
  std::uint64_t choose_members(std::size_t first, std::size_t room) {
    const bool is_listed = plans_[first].step == NextStep::kScoreList;
    std::uint64_t depth = plans_[first].depth;
    std::uint64_t total = depth;
    members_.assign(1, first);
    for (std::size_t query = first + 1; query < plans_.size(); ++query) {
      if (!planner_.go_together(plans_[first], plans_[query])) continue;
      const std::uint64_t deepest = std::max(depth, plans_[query].depth);
      total += plans_[query].depth;
      // Each row of an only_rows list takes the room of two hits: a Hit, and a row number with its score.
      if ((is_listed ? 2 * total : deepest * (members_.size() + 1)) > room) break;
      depth = deepest;
      members_.push_back(query);
    }
    return depth;
  }

  // Raises the depth if there is memory to spare, because that may save a second pass over streamed rows.
  [[nodiscard]] std::uint64_t with_headroom(std::uint64_t depth, std::size_t room) const {
    std::uint64_t useful = depth;
    for (const std::size_t query : members_) useful = std::max(useful, planner_.sure_depth(query));
    return std::max(depth,
                    std::min({useful, depth * kDeepening, room / members_.size(), searcher_.limits.depth}));
  }

  void scan(std::uint64_t depth) {
    backend::Batch batch = request_.batch(members_, depth);
    batch.excluded = plans_[members_.front()].large_groups.excluded(request_);
    searcher_.scratch.hits.reserve(members_.size() * depth);
    const std::span room{searcher_.scratch.hits.data(), members_.size() * depth};
    const std::span counts = searcher_.search(batch, room);

    searcher_.for_each(members_.size(), depth, [&](std::size_t i, unsigned thread) {
      const std::size_t query = members_[i];
      const std::span ranked = room.subspan(i * depth, counts[i]);
      filter_hits(query, ranked, thread);
      const bool may_be_more = ranked.size() == depth && depth < request_.most_hits();
      if (may_be_more && plans_[query].hits.size() < request_.k(query)) {
        planner_.plan_deeper(query, ranked, plans_[query]);
      } else {
        finish(query);
      }
    });
    for (const std::size_t query : members_) {
      if (plans_[query].step == NextStep::kNothing) planner_.learn(query, plans_[query]);
    }
  }

  void score_lists(std::uint64_t longest) {
    const std::vector<std::vector<Hit>> lists = listed_.rank_allowed(members_);
    searcher_.for_each(members_.size(), longest, [&](std::size_t i, unsigned thread) {
      filter_hits(members_[i], lists[i], thread);
      finish(members_[i]);
    });
  }

  // Appends the rows of `ranked` that pass the query's rules to its hits, up to k.
  void filter_hits(std::size_t query, std::span<const Hit> ranked, unsigned thread) {
    // Work on a local, as neighbouring plans share cache lines.
    std::vector<Hit> hits = std::move(plans_[query].hits);
    PostFilter& filter = searcher_.scratch.filters[thread];
    filter.start(request_.own(query).excluded_rows, request_.options().groups);
    for (const Hit& hit : hits) filter.admits(hit.row);

    const std::uint64_t k = request_.k(query);
    std::uint64_t dropped = 0;
    hits.reserve(std::min<std::uint64_t>(k, hits.size() + ranked.size()));
    for (const Hit& hit : ranked) {
      if (hits.size() == k) break;
      if (filter.admits(hit.row)) {
        hits.push_back(hit);
      } else {
        ++dropped;
      }
    }
    if (dropped > hits.size()) hits.shrink_to_fit();
    plans_[query].hits = std::move(hits);
    plans_[query].dropped = dropped;
  }

  void finish(std::size_t query) {
    QueryPlan& plan = plans_[query];
    if (searcher_.is_approximate && plan.step == NextStep::kScanPastLargeGroups) {
      std::ranges::sort(plan.hits, kernels::Better{request_.options().metric});
    }
    request_.check_ranked(query, plan.hits);
    plan.step = NextStep::kNothing;
  }

  template <typename Hits>
  void hand_over(std::size_t query, const Hits& hits, ResultsBuilder& out) {
    if (request_.error(query).empty()) {
      out.add(hits, std::move(scored_[query]));
    } else {
      out.add_error(std::move(request_.error(query)));
    }
  }

  const Request& request_;
  Searcher::Impl& searcher_;
  Planner planner_;
  ListedRows listed_;
  std::vector<std::vector<Hit>> scored_;
  std::vector<QueryPlan> plans_;
  std::vector<std::size_t> members_;  // The queries in the current batch.
  std::size_t waiting_hits_ = 0;
};

}  // namespace

void answer_by_deepening(const Request& request, ResultsBuilder& out) { Deepening{request}.run(out); }

}  // namespace hrxdb
