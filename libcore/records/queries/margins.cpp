// Scores the positives of a batch of queries, and narrows each query's bounds.
#include "records/queries/margins.h"

#include <algorithm>
#include <cmath>

#include "kernels/contract/exact_score.h"
#include "search/engines/engines.h"
#include "search/placement.h"
#include "search/request.h"
#include "search/reranker.h"
#include "store/row_groups.h"

namespace hrxdb {

void MarginRule::apply(Queries& queries) {
  const std::size_t dims = corpus_.dims();
  const auto values_of = [&](std::size_t query) { return queries.values_of(query); };
  std::vector<std::size_t> members;  // The search reports the others.
  std::vector<float> values;
  std::vector<std::size_t> starts{0};
  Reranker positives;
  for (std::size_t query = 0; query < queries.size(); ++query) {
    const Query& entry = queries.entries[query];
    if (!entry.error.empty() || !values_problem(values_of(query), metric_, corpus_.dtype()).empty()) continue;
    members.push_back(query);
    values.insert(values.end(), values_of(query).begin(), values_of(query).end());
    starts.push_back(values.size() / std::max<std::size_t>(dims, 1));
    positives.rows.insert(positives.rows.end(), entry.positives.begin(), entry.positives.end());
    positives.end_query();
  }
  if (!positives.rows.empty()) {
    if (!engine_) engine_ = engines::host_engine(lazy_source_of(corpus_), 0);
    decode_groups_of(corpus_.impl(), positives.rows);
    backend::Batch batch{values.data(), members.size(), metric_, 1};
    if (corpus_.has_documents()) batch.starts = starts.data();
    positives.score(*engine_, batch);
  }

  const bool is_distance = kernels::lower_is_better(metric_);
  for (std::size_t i = 0; i < members.size(); ++i) {
    float worst = NAN;  // fmin() and fmax() pass over NaN.
    for (std::size_t at = positives.starts[i]; at < positives.starts[i + 1]; ++at) {
      worst = is_distance ? std::fmax(worst, positives.scores[at]) : std::fmin(worst, positives.scores[at]);
    }
    Query& query = queries.entries[members[i]];
    if (!std::isfinite(worst)) {
      query.error = query.positives.empty() ? "query has no positive in the corpus"
                                            : "query has no positive that has a score";
      query.hint = "`relative_margin` needs the rule positive_ids or positive_rows in every query";
      std::ranges::fill(values_of(members[i]), NAN);
      continue;
    }
    const double gap = double{margin_} * std::abs(double{worst});
    QueryRules& rules = queries.rules_of(members[i]);
    if (is_distance)
      rules.min_score = std::max(rules.min_score.value_or(bounds_.min), static_cast<float>(worst + gap));
    if (!is_distance)
      rules.max_score = std::min(rules.max_score.value_or(bounds_.max), static_cast<float>(worst - gap));
  }
}

}  // namespace hrxdb
