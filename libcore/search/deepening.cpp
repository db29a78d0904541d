#include "search/deepening.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/spool.h"
#include "search/listed_rows.h"
#include "search/lone_search.h"

namespace hrxdb {
namespace {

// Depths up to this cost much the same, so they share a batch.
constexpr std::uint64_t kShallowDepth = 256;

// Whether the engine's lists are the answers, and worth the room that k takes.
bool is_plain(const Request& request) {
  if (request.has_own_rules() || request.options().groups) return false;
  return request.k(0) <= std::min(request.searcher().limits.depth,
                                  request.has_threshold(0) ? Forecast::kFirstLength : kAllRows);
}

// The engine writes straight to the page.
void answer_plainly(const Request& request, ResultsBuilder& out) {
  const std::uint64_t k = request.k(0);
  const std::size_t step = std::min(out.page_hits() / k, request.size());
  for (std::size_t begin = 0; begin < request.size(); begin += step) {
    const std::size_t end = std::min(begin + step, request.size());
    const std::span good = request.good_queries(begin, end);
    const std::span room = out.make_room(good.size() * k);
    const std::span counts = request.searcher().search(request.batch(good, k), room);

    for (std::size_t query = begin, i = 0; query < end; ++query) {
      std::span<const Hit> hits;
      if (request.error(query).empty()) {
        hits = room.subspan(i * k, counts[i]);
        ++i;
      }
      request.check_ranked(query, hits);
      if (request.error(query).empty()) {
        out.add_in_place(hits);
      } else {
        out.add_error(std::move(request.error(query)));
      }
    }
  }
}

// What a query needs next.
enum class Step : std::uint8_t { kNothing, kScan, kScoreList, kSearchAlone };

struct Progress {
  Step step = Step::kNothing;
  std::uint64_t depth = 0;    // The hits that the step makes room for.
  std::uint64_t dropped = 0;  // By the sieve, in the last step.
  std::vector<Hit> hits;      // The answer, once nothing is needed.
};

// Always works for the first query that has no answer, and takes along the later ones that need the same.
// Their answers wait, and the more of them there are, the fewer queries come along.
class Deepening {
 public:
  explicit Deepening(const Request& request)
      : request_{request},
        searcher_{request.searcher()},
        limits_{searcher_.limits},
        scored_{score_named_rows(request)},
        progress_(request.size()) {
    searcher_.scratch.sieves.resize(searcher_.pool->size());
    for (const std::size_t query : request.good_queries(0, request.size())) plan(query);
  }

  void run(ResultsBuilder& out) {
    for (std::size_t query = 0; query < progress_.size(); ++query) {
      const Step& step = progress_[query].step;
      while (step == Step::kScan || step == Step::kScoreList) advance(query);
      if (step == Step::kSearchAlone) {
        Spool hits;
        search_alone(request_, query, progress_[query].depth, hits);
        hits.finish();
        hand_over(query, hits, out);
      } else {
        const std::vector<Hit> hits = std::exchange(progress_[query].hits, {});
        waiting_hits_ -= hits.size();
        hand_over(query, hits, out);
      }
    }
    searcher_.forecast.length.settle();
    searcher_.forecast.dropped.settle();
  }

 private:
  // The most hits that the sieve can turn down.
  [[nodiscard]] std::uint64_t most_dropped(std::size_t query) const {
    return request_.options().groups ? request_.most_hits() : request_.own(query).excluded_rows.size();
  }

  // Only queries of one kind share a batch, so a deep query never makes a shallow one dear.
  [[nodiscard]] std::pair<Step, std::uint64_t> kind_of(std::size_t query) const {
    const Progress& progress = progress_[query];
    if (progress.step != Step::kScan) return {progress.step, 0};
    if (searcher_.is_approximate) return {progress.step, progress.depth};
    return {progress.step,
            kernels::ceil_div<std::uint64_t>(std::bit_width((progress.depth - 1) / kShallowDepth), 3)};
  }

  [[nodiscard]] std::uint64_t first_depth(std::size_t query) const {
    const Forecast& forecast = searcher_.forecast;
    const std::uint64_t kept =
        std::min(request_.k(query), request_.has_threshold(query) ? forecast.length.value() : kAllRows);
    return std::min(kept + std::min(most_dropped(query), forecast.dropped.value()), request_.most_hits());
  }

  void plan(std::size_t query) {
    const std::uint64_t depth = first_depth(query);
    if (!request_.own(query).only_rows) {
      progress_[query] = {depth <= limits_.depth ? Step::kScan : Step::kSearchAlone, depth};
    } else if (const std::size_t listed = request_.allowed_rows(query).size(); listed <= limits_.listed) {
      progress_[query] = {Step::kScoreList, listed};
    } else {
      progress_[query] = {Step::kSearchAlone, depth};
    }
  }

  // After a list of this depth came up short.
  void plan_deeper(std::size_t query, std::uint64_t depth) {
    const std::uint64_t enough = std::min(request_.k(query) + most_dropped(query), request_.most_hits());
    const std::uint64_t deeper = std::min(depth * kDeepening, enough);
    if (progress_[query].dropped >= limits_.dropped) {
      progress_[query] = {Step::kSearchAlone, first_depth(query)};
    } else {
      progress_[query] = {deeper <= limits_.depth ? Step::kScan : Step::kSearchAlone, deeper};
    }
  }

  void advance(std::size_t first) {
    const std::uint64_t depth = choose_members(first);
    if (progress_[first].step == Step::kScan) {
      scan(depth);
    } else {
      score_lists(depth);
    }
    for (const std::size_t query : members_) waiting_hits_ += progress_[query].hits.size();
  }

  // Returns the depth of the deepest.
  std::uint64_t choose_members(std::size_t first) {
    const std::size_t room = limits_.hits - std::min(limits_.hits, waiting_hits_ * 2 / 3);
    const auto kind = kind_of(first);
    std::uint64_t depth = progress_[first].depth;
    std::uint64_t total = depth;
    members_.assign(1, first);
    for (std::size_t query = first + 1; query < progress_.size(); ++query) {
      if (kind_of(query) != kind) continue;
      const std::uint64_t deepest = std::max(depth, progress_[query].depth);
      // A listed row is held as a hit, a number and a score.
      total += progress_[query].depth;
      if ((kind.first == Step::kScan ? deepest * (members_.size() + 1) : 2 * total) > room) break;
      depth = deepest;
      members_.push_back(query);
    }
    return depth;
  }

  void scan(std::uint64_t depth) {
    searcher_.scratch.hits.reserve(members_.size() * depth);
    const std::span room{searcher_.scratch.hits.data(), members_.size() * depth};
    const std::span counts = searcher_.search(request_.batch(members_, depth), room);
    searcher_.for_each(members_.size(), depth, [&](std::size_t i, unsigned thread) {
      const std::size_t query = members_[i];
      sift(query, room.subspan(i * depth, counts[i]), thread);
      const bool may_be_more = counts[i] == depth && depth < request_.most_hits();
      if (may_be_more && progress_[query].hits.size() < request_.k(query)) plan_deeper(query, depth);
    });
    if (!searcher_.is_approximate) learn();
  }

  void learn() {
    for (const std::size_t query : members_) {
      const Progress& progress = progress_[query];
      if (progress.step != Step::kNothing) continue;
      if (request_.has_threshold(query)) searcher_.forecast.length.observe(progress.hits.size());
      if (most_dropped(query) > 0) searcher_.forecast.dropped.observe(progress.dropped);
    }
  }

  void score_lists(std::uint64_t longest) {
    const std::vector<std::vector<Hit>> lists = rank_allowed_rows(request_, members_);
    searcher_.for_each(members_.size(), longest,
                       [&](std::size_t i, unsigned thread) { sift(members_[i], lists[i], thread); });
  }

  // Takes up to k of the ranked rows as the query's answer.
  void sift(std::size_t query, std::span<const Hit> ranked, unsigned thread) {
    Sieve& sieve = searcher_.scratch.sieves[thread];
    sieve.start(request_.own(query).excluded_rows, request_.options().groups);
    const std::uint64_t k = request_.k(query);
    Progress done;
    done.hits.reserve(std::min<std::uint64_t>(k, ranked.size()));
    for (const Hit& hit : ranked) {
      if (done.hits.size() == k) break;
      if (sieve.admits(hit.row)) {
        done.hits.push_back(hit);
      } else {
        ++done.dropped;
      }
    }
    if (done.dropped > done.hits.size()) done.hits.shrink_to_fit();
    request_.check_ranked(query, done.hits);
    progress_[query] = std::move(done);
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
  const Limits& limits_;
  std::vector<std::vector<Hit>> scored_;
  std::vector<Progress> progress_;
  std::vector<std::size_t> members_;  // Of the batch in hand.
  std::size_t waiting_hits_ = 0;
};

}  // namespace

void answer(const Request& request, ResultsBuilder& out) {
  if (is_plain(request)) {
    answer_plainly(request, out);
  } else {
    Deepening{request}.run(out);
  }
  out.finish();
}

}  // namespace hrxdb
