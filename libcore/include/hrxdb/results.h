// The answers to queries.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/export.h"
#include "hrxdb/types.h"

namespace hrxdb {

// The answers to a batch of queries, or to a page of it. Reuse one, and its memory is reused.
class HRXDB_API Results {
 public:
  // The number of queries. To ask for any other is a usage error.
  [[nodiscard]] std::size_t size() const { return lists_.size(); }
  // Best first; equal scores put the lower row first. Empty for a query with an error.
  [[nodiscard]] std::span<const Hit> hits(std::size_t query) const {
    return std::span{hits_}.subspan(list(query).begin, list(query).count);
  }
  // QueryRules::scored_rows, in their order, on the page where the query's hits end. NaN stands for a row
  // that has no score: a zero row under cosine, say, or one that the searcher does not hold.
  [[nodiscard]] std::span<const Hit> scored(std::size_t query) const { return list(query).scored; }
  // Why the query has no answer (NaN, zero under cosine, a score too large for FP32), or empty.
  [[nodiscard]] const std::string& error(std::size_t query) const { return list(query).error; }

  // Of a page: the place in the batch of its query 0.
  [[nodiscard]] std::size_t first_query() const { return first_query_; }
  // Of a page: how many hits of its query 0 were on earlier pages.
  [[nodiscard]] std::size_t earlier_hits() const { return earlier_hits_; }
  // Of a page: whether its last query has more hits on the next.
  [[nodiscard]] bool is_continued() const { return continued_; }

 private:
  friend class ResultsBuilder;
  struct List {
    std::size_t begin = 0;
    std::size_t count = 0;
    std::vector<Hit> scored;
    std::string error;
  };

  [[nodiscard]] const List& list(std::size_t query) const {
    if (query >= size()) refuse(query);
    return lists_[query];
  }
  [[noreturn]] void refuse(std::size_t query) const;

  std::vector<List> lists_;
  std::vector<Hit> hits_;
  std::size_t first_query_ = 0;
  std::size_t earlier_hits_ = 0;
  bool continued_ = false;
};

// Takes the pages of a batch's answers in order. To keep a page, swap it for another Results.
// It cannot search with the searcher that calls it. What it throws ends the search, and is passed on.
using PageHandler = std::function<void(Results& page)>;

}  // namespace hrxdb
