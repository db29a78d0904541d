// ListedRows: exact scores of the rows that queries name, with no scan.
#include "search/rules/listed_rows.h"

#include <algorithm>
#include <cmath>

#include "store/corpus_impl.h"

namespace hrxdb {

// Asking the engine for its RowStats would read the whole corpus, so only the listed rows are checked.
void ListedRows::score(const backend::Batch& batch, Reranker& candidates) {
  if (candidates.rows.empty()) return;
  candidates.score(*searcher_.engine, batch);
  for (std::size_t i = 0; i < candidates.rows.size(); ++i) {
    const std::uint64_t row = candidates.rows[i];
    if (!std::isnan(candidates.scores[i]) || !unscored_.insert(row).second) continue;
    const std::vector<float> values = searcher_.corpus.vectors_of(row);
    stats_.add(!values.empty() && all_finite(values) ? backend::RowStats{.zero_rows = 1}
                                                     : backend::RowStats{.bad_rows = 1},
               row);
  }
  if (!searcher_.corpus.impl().skip_bad && stats_.bad_rows > 0) finish();  // Throws the bad-row error.
}

ListedRows::Lists ListedRows::rank_allowed(std::span<const std::size_t> queries) {
  Reranker candidates;
  for (const std::size_t query : queries) {
    for (const std::uint64_t row : request_.allowed_rows(query)) {
      if (request_.rows().contains(row) && !request_.options().excluded.contains(row))
        candidates.rows.push_back(row);
    }
    candidates.end_query();
  }
  const backend::Batch batch = request_.batch(queries, 1);
  score(batch, candidates);

  constexpr std::size_t kSortValues = 16;  // Sorting a row costs as much as reading this many values.
  Lists lists(queries.size());
  searcher_.for_each(lists.size(), candidates.rows.size() / lists.size() * kSortValues,
                     [&](std::size_t i, unsigned) {
                       lists[i] = candidates.best(batch, i, kAllRows);
                       lists[i].erase(std::ranges::unique(lists[i]).begin(), lists[i].end());
                     });
  return lists;
}

ListedRows::Lists ListedRows::score_named() {
  std::vector<std::size_t> queries;
  Reranker candidates;
  for (const std::size_t query : request_.good_queries(0, request_.size())) {
    if (request_.own(query).scored_rows.empty()) continue;
    queries.push_back(query);
    for (const std::uint64_t row : request_.own(query).scored_rows) {
      if (searcher_.rows.contains(row)) candidates.rows.push_back(row);
    }
    candidates.end_query();
  }
  score(request_.batch(queries, 1), candidates);

  Lists scored(request_.size());
  std::size_t next = 0;
  for (const std::size_t query : queries) {
    for (const std::uint64_t row : request_.own(query).scored_rows) {
      scored[query].push_back({row, searcher_.rows.contains(row) ? candidates.scores[next++] : NAN});
    }
    request_.check_scores(query, scored[query]);
  }
  return scored;
}

}  // namespace hrxdb
