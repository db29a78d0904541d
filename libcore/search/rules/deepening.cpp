#include "search/rules/deepening.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "io/spill_buffer.h"
#include "kernels/contract/better.h"
#include "search/rules/listed_rows.h"
#include "search/rules/lone_search.h"
#include "search/rules/planner.h"

namespace hrxdb {
namespace {

// Always works for the first query that has no answer, and takes along the later ones that need the same.
// Their answers wait, and the more of them there are, the fewer queries come along.
class Deepening {
 public:
  explicit Deepening(const Request& request)
      : request_{request},
        searcher_{request.searcher()},
        planner_{request},
        scored_{score_named_rows(request)},
        progress_(request.size()) {
    searcher_.scratch.sieves.resize(searcher_.parallel.size());
    for (const std::size_t query : request.good_queries(0, request.size())) {
      progress_[query] = planner_.first_step(query);
    }
  }

  void run(ResultsBuilder& out) {
    for (std::size_t query = 0; query < progress_.size(); ++query) {
      Progress& progress = progress_[query];
      while (progress.step != Step::kNothing && progress.step != Step::kSearchAlone) advance(query);
      if (progress.step == Step::kSearchAlone) {
        SpillBuffer hits;
        search_alone(request_, query, progress.depth, hits);
        hits.finish();
        hand_over(query, hits, out);
      } else {
        hand_over(query, progress.hits, out);
      }
      waiting_hits_ -= std::exchange(progress, {}).hits.size();
    }
    searcher_.forecast.length.settle();
    searcher_.forecast.dropped.settle();
  }

 private:
  void advance(std::size_t first) {
    const std::size_t room = searcher_.limits.hits - std::min(searcher_.limits.hits, waiting_hits_ * 2 / 3);
    const std::uint64_t depth = choose_members(first, room);
    for (const std::size_t query : members_) waiting_hits_ -= progress_[query].hits.size();
    if (progress_[first].step == Step::kScoreList) {
      score_lists(depth);
    } else {
      scan(searcher_.engine && searcher_.engine->is_streamed() ? with_headroom(depth, room) : depth);
    }
    for (const std::size_t query : members_) waiting_hits_ += progress_[query].hits.size();
  }

  // Returns the depth of the deepest.
  std::uint64_t choose_members(std::size_t first, std::size_t room) {
    const bool is_listed = progress_[first].step == Step::kScoreList;
    std::uint64_t depth = progress_[first].depth;
    std::uint64_t total = depth;
    members_.assign(1, first);
    for (std::size_t query = first + 1; query < progress_.size(); ++query) {
      if (!planner_.go_together(progress_[first], progress_[query])) continue;
      const std::uint64_t deepest = std::max(depth, progress_[query].depth);
      total += progress_[query].depth;
      // A listed row is held as a hit, a number and a score.
      if ((is_listed ? 2 * total : deepest * (members_.size() + 1)) > room) break;
      depth = deepest;
      members_.push_back(query);
    }
    return depth;
  }

  // Spends spare room on depth, which may save a pass.
  [[nodiscard]] std::uint64_t with_headroom(std::uint64_t depth, std::size_t room) const {
    std::uint64_t useful = depth;
    for (const std::size_t query : members_) useful = std::max(useful, planner_.sure_depth(query));
    return std::max(depth,
                    std::min({useful, depth * kDeepening, room / members_.size(), searcher_.limits.depth}));
  }

  void scan(std::uint64_t depth) {
    backend::Batch batch = request_.batch(members_, depth);
    batch.excluded = progress_[members_.front()].crowds.excluded(request_);
    searcher_.scratch.hits.reserve(members_.size() * depth);
    const std::span room{searcher_.scratch.hits.data(), members_.size() * depth};
    const std::span counts = searcher_.search(batch, room);

    searcher_.for_each(members_.size(), depth, [&](std::size_t i, unsigned thread) {
      const std::size_t query = members_[i];
      const std::span ranked = room.subspan(i * depth, counts[i]);
      sift(query, ranked, thread);
      const bool may_be_more = ranked.size() == depth && depth < request_.most_hits();
      if (may_be_more && progress_[query].hits.size() < request_.k(query)) {
        planner_.plan_deeper(query, ranked, progress_[query]);
      } else {
        finish(query);
      }
    });
    for (const std::size_t query : members_) {
      if (progress_[query].step == Step::kNothing) planner_.learn(query, progress_[query]);
    }
  }

  void score_lists(std::uint64_t longest) {
    const std::vector<std::vector<Hit>> lists = rank_allowed_rows(request_, members_);
    searcher_.for_each(members_.size(), longest, [&](std::size_t i, unsigned thread) {
      sift(members_[i], lists[i], thread);
      finish(members_[i]);
    });
  }

  // Adds ranked rows to the query's hits, up to k.
  void sift(std::size_t query, std::span<const Hit> ranked, unsigned thread) {
    std::vector<Hit> hits = std::move(progress_[query].hits);  // Neighbouring queries share cache lines.
    Sieve& sieve = searcher_.scratch.sieves[thread];
    sieve.start(request_.own(query).excluded_rows, request_.options().groups);
    for (const Hit& hit : hits) sieve.admits(hit.row);

    const std::uint64_t k = request_.k(query);
    std::uint64_t dropped = 0;
    hits.reserve(std::min<std::uint64_t>(k, hits.size() + ranked.size()));
    for (const Hit& hit : ranked) {
      if (hits.size() == k) break;
      if (sieve.admits(hit.row)) {
        hits.push_back(hit);
      } else {
        ++dropped;
      }
    }
    if (dropped > hits.size()) hits.shrink_to_fit();
    progress_[query].hits = std::move(hits);
    progress_[query].dropped = dropped;
  }

  void finish(std::size_t query) {
    Progress& progress = progress_[query];
    if (searcher_.is_approximate && progress.step == Step::kScanPastCrowds) {
      std::ranges::sort(progress.hits, kernels::Better{request_.options().metric});
    }
    request_.check_ranked(query, progress.hits);
    progress.step = Step::kNothing;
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
  std::vector<std::vector<Hit>> scored_;
  std::vector<Progress> progress_;
  std::vector<std::size_t> members_;  // Of the batch in hand.
  std::size_t waiting_hits_ = 0;
};

}  // namespace

void answer_by_deepening(const Request& request, ResultsBuilder& out) { Deepening{request}.run(out); }

}  // namespace hrxdb
