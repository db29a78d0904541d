// Scores the rows that queries list in only_rows or scored_rows. It reads those rows and no others.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "search/request.h"
#include "search/reranker.h"

namespace hrxdb {

class ListedRows {
 public:
  using Lists = std::vector<std::vector<Hit>>;

  explicit ListedRows(const Request& request) : request_{request}, searcher_{request.searcher()} {}

  // Ranks the only_rows of each of `queries`, which are in rising order. A row appears once, and only if it
  // is eligible and within the query's bounds.
  Lists rank_allowed(std::span<const std::size_t> queries);
  // Returns Results::scored() for every query of the request.
  Lists score_named();
  // Warns of listed rows that had no score. Call it last, as a scan may warn of all such rows in the corpus.
  void finish() { searcher_.check_rows(stats_, request_.options().metric); }

 private:
  void score(const backend::Batch& batch, Reranker& candidates);

  const Request& request_;
  Searcher::Impl& searcher_;
  std::set<std::uint64_t> unscored_;
  backend::RowStats stats_;  // Of the rows in `unscored_`.
};

}  // namespace hrxdb
