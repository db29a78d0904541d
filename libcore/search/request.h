// The queries of one Searcher call, validated, with the options and per-query rules that apply to each.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "backend/engine.h"
#include "hrxdb/rules.h"
#include "search/searcher_impl.h"

namespace hrxdb {

class Request {
 public:
  // Throws for an invalid option. An invalid query or rule is recorded as that query's error instead.
  // `query_rows` may take the place of `queries`, as for search_rows_in_pages().
  Request(Searcher::Impl& searcher, std::span<const float> queries, std::span<const QueryRules> rules,
          const SearchOptions& options, std::span<const std::uint32_t> lengths = {},
          std::span<const std::uint64_t> query_rows = {});

  [[nodiscard]] Searcher::Impl& searcher() const { return searcher_; }
  [[nodiscard]] const SearchOptions& options() const { return options_; }
  [[nodiscard]] std::size_t size() const { return searcher_.scratch.errors.size(); }
  [[nodiscard]] std::string& error(std::size_t query) const { return searcher_.scratch.errors[query]; }

  // The rows to search: the options' range, limited to the rows that the searcher holds.
  [[nodiscard]] RowRange rows() const { return rows_; }
  // An upper bound on the length of any query's list. At least 1.
  [[nodiscard]] std::uint64_t most_hits() const { return most_hits_; }

  // A modifiable copy of the options' excluded rows, with a bit for every row of the corpus.
  [[nodiscard]] RowSet::Bitmap excluded_words() const;

  [[nodiscard]] bool has_own_rules() const { return !rules_.empty(); }
  [[nodiscard]] const QueryRules& own(std::size_t query) const {
    return rules_.empty() ? none_ : rules_[query];
  }
  [[nodiscard]] std::uint64_t k(std::size_t query) const {
    return std::min(own(query).k.value_or(options_.k), most_hits_);
  }
  // The query's only_rows. Also empty if it has no such rule.
  [[nodiscard]] std::span<const std::uint64_t> allowed_rows(std::size_t query) const {
    const auto& rows = own(query).only_rows;
    return rows ? std::span{*rows} : std::span<const std::uint64_t>{};
  }
  [[nodiscard]] ScoreBounds bounds(std::size_t query) const {
    return {own(query).min_score.value_or(options_.bounds.min),
            own(query).max_score.value_or(options_.bounds.max)};
  }
  [[nodiscard]] kernels::ScoreBand band(std::size_t query) const {
    return kernels::band_of(options_.metric, bounds(query));
  }
  // Whether a bound may end the list before k does.
  [[nodiscard]] bool has_threshold(std::size_t query) const {
    return band(query).worst > -kernels::kInfinity;
  }

  // The queries from `begin` to `end` - 1 that have no error. Valid until the next call.
  [[nodiscard]] std::span<const std::size_t> good_queries(std::size_t begin, std::size_t end) const;
  // Makes an engine batch of these queries, which must be in rising order, with k = `depth`. It is valid
  // until the next call.
  [[nodiscard]] backend::Batch batch(std::span<const std::size_t> queries, std::uint64_t depth) const;

  // Gives the query an error if it has none and one of these scores is infinite.
  void check_scores(std::size_t query, std::span<const Hit> hits) const;
  // Like check_scores(), but quicker: the hits are sorted, so an infinite score can only be at one end.
  void check_ranked(std::size_t query, std::span<const Hit> hits) const {
    if (hits.empty()) return;
    if (std::isinf(hits.front().score) || std::isinf(hits.back().score)) check_scores(query, hits);
  }

 private:
  [[nodiscard]] const std::size_t* starts() const {
    return searcher_.scratch.starts.empty() ? nullptr : searcher_.scratch.starts.data();
  }

  Searcher::Impl& searcher_;
  std::span<const float> queries_;
  std::span<const std::uint64_t> query_rows_;
  std::span<const QueryRules> rules_;
  const SearchOptions& options_;
  QueryRules none_;
  RowRange rows_;
  std::uint64_t most_hits_ = 1;
};

// Throws if k is 0.
void check_k(std::uint64_t k);
// Throws if either bound is NaN.
void check_bounds(ScoreBounds bounds);

// Throws the usage error that constructing a Request with these options would.
void check_options(const SearchOptions& options, const Corpus& corpus);

// Returns why a query with these values cannot be searched, or "" if it can.
std::string values_problem(std::span<const float> query, Metric metric, DType corpus_dtype);

std::string overflow_problem(std::uint64_t row, Metric metric);

}  // namespace hrxdb
