// Gives candidate rows their exact scores and ranks them. The candidates may come from a GPU's sketch, from
// the lists of an IVF index, or from a query's own only_rows.
#pragma once

#include <algorithm>
#include <vector>

#include "backend/engine.h"
#include "kernels/contract/better.h"

namespace hrxdb {

// For each query of a batch in turn, append its candidates to `rows` and call end_query(). Then call score().
struct Reranker {
  void clear() {
    starts.assign(1, 0);
    rows.clear();
  }
  void end_query() { starts.push_back(rows.size()); }
  [[nodiscard]] std::size_t query_count() const { return starts.size() - 1; }

  void score(backend::Engine& engine, const backend::Batch& batch) {
    scores.resize(rows.size());
    if (!rows.empty()) engine.score_rows(batch, {starts, rows}, scores);
  }

  // The best k of a query's candidates that are within its bounds, best first. Any thread may call it.
  [[nodiscard]] std::vector<Hit> best(const backend::Batch& batch, std::size_t query, std::uint64_t k) const {
    const kernels::ScoreBand band = batch.band(query);
    std::vector<Hit> hits;
    hits.reserve(starts[query + 1] - starts[query]);
    for (std::size_t i = starts[query]; i < starts[query + 1]; ++i) {
      if (band.admits(kernels::oriented(batch.metric, scores[i]))) hits.push_back({rows[i], scores[i]});
    }
    if (k < hits.size()) {
      std::partial_sort(hits.data(), hits.data() + k, hits.data() + hits.size(),
                        kernels::Better{batch.metric});
      hits.resize(k);
    } else {
      std::ranges::sort(hits, kernels::Better{batch.metric});
    }
    return hits;
  }

  std::vector<std::size_t> starts{0};  // Where each query's candidates begin in `rows`.
  std::vector<std::uint64_t> rows;
  std::vector<float> scores;  // NaN for a row that has no score.
};

}  // namespace hrxdb
