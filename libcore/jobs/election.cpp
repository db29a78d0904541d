#include "jobs/election.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "base/printing.h"
#include "search/request.h"
#include "search/vote.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kAnchorsAtOnce = 4096;

}  // namespace

Election::Election(QueryReader& in, const Corpus& corpus, SearchOptions options,
                   const BadQueryHandler& on_bad_anchor)
    : options_{std::move(options)} {
  std::size_t bad_anchors = 0;
  while (Queries* anchors = in.next_batch(kAnchorsAtOnce)) {
    values_.insert(values_.end(), anchors->values.begin(), anchors->values.end());
    for (std::size_t i = 0; i < anchors->size(); ++i) {
      Query& anchor = anchors->entries[i];
      const std::span values = std::span{anchors->values}.subspan(i * corpus.dims(), corpus.dims());
      if (anchor.error.empty()) anchor.error = values_problem(values, options_.metric, corpus.dtype());
      if (anchor.error.empty()) admit(anchor, anchors->rules_of(i));
      if (anchor.error.empty()) continue;
      on_bad_anchor(anchors->located(i, {}));
      ++bad_anchors;
    }
  }
  if (bad_anchors > 0) {
    throw data_error(fmt::format("no votes were counted, as {} of the {} anchors cannot vote", bad_anchors,
                                 bad_anchors + anchor_count()));
  }
}

// Or else gives the anchor its error.
void Election::admit(Query& anchor, const QueryRules& rules) {
  const ScoreBounds bounds{rules.min_score.value_or(options_.bounds.min),
                           rules.max_score.value_or(options_.bounds.max)};
  const auto known = std::ranges::find(names_, anchor.family);
  if (!anchor.family) {
    anchor.error = R"(anchor has no "family")";
    anchor.hint = R"(an anchor is a line like {"vector":[1,0],"family":"a","min_score":0.9})";
  } else if (kernels::band_of(options_.metric, bounds).worst == -kernels::kInfinity) {
    const char* side = kernels::lower_is_better(options_.metric) ? "max" : "min";
    anchor.error =
        fmt::format(R"(anchor has no "{}_score", which the metric {} needs)", side, name_of(options_.metric));
    anchor.hint = fmt::format("`{}_score` gives one to all anchors that have none", side);
  } else if (known == names_.end() && names_.size() == kernels::kMaxFamilies) {
    anchor.error = fmt::format("anchor is of a further family, {}, but there can be at most {}",
                               excerpt(*anchor.family), kernels::kMaxFamilies);
  } else {
    bounds_.push_back(bounds);
    families_.push_back(static_cast<std::uint8_t>(known - names_.begin()));
    if (known == names_.end()) names_.push_back(*anchor.family);
  }
}

void Election::count(Searcher& searcher, unsigned min_votes, VoteWriter& out,
                     const std::function<void(std::size_t)>& on_rows) const {
  vote(searcher, {values_, bounds_, {families_, min_votes}}, options_,
       [&](RowRange rows, std::span<const kernels::Votes> winners) {
         out.write(winners);
         on_rows(rows.size());
       });
  out.finish();
}

}  // namespace hrxdb::jobs
