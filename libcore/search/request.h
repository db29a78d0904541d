// One call's queries, checked, and the rules that hold for each.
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
  // A mistake in the options throws. One in a query or its rules becomes that query's error.
  Request(Searcher::Impl& searcher, std::span<const float> queries, std::span<const QueryRules> rules,
          const SearchOptions& options);

  [[nodiscard]] Searcher::Impl& searcher() const { return searcher_; }
  [[nodiscard]] const SearchOptions& options() const { return options_; }
  [[nodiscard]] std::size_t size() const { return searcher_.scratch.errors.size(); }
  [[nodiscard]] std::string& error(std::size_t query) const { return searcher_.scratch.errors[query]; }

  // The range of the options, within what the searcher holds.
  [[nodiscard]] RowRange rows() const { return rows_; }
  // No list is longer. At least 1.
  [[nodiscard]] std::uint64_t most_hits() const { return most_hits_; }

  // A copy of the options' excluded rows to add to, with a bit for every row.
  [[nodiscard]] RowSet::Bitmap excluded_words() const;

  [[nodiscard]] bool has_own_rules() const { return !rules_.empty(); }
  [[nodiscard]] const QueryRules& own(std::size_t query) const {
    return rules_.empty() ? none_ : rules_[query];
  }
  [[nodiscard]] std::uint64_t k(std::size_t query) const {
    return std::min(own(query).k.value_or(options_.k), most_hits_);
  }
  // Empty also where there is no allow-list.
  [[nodiscard]] std::span<const std::uint64_t> allowed_rows(std::size_t query) const {
    const auto& rows = own(query).only_rows;
    return rows ? std::span{*rows} : std::span<const std::uint64_t>{};
  }
  [[nodiscard]] ScoreBounds bounds(std::size_t query) const {
    return {own(query).min_score.value_or(options_.bounds.min),
            own(query).max_score.value_or(options_.bounds.max)};
  }
  [[nodiscard]] kernels::Band band(std::size_t query) const {
    return kernels::band_of(options_.metric, bounds(query));
  }
  // Whether a bound may end the list before k does.
  [[nodiscard]] bool has_threshold(std::size_t query) const {
    return band(query).worst > -kernels::kInfinity;
  }

  // The queries from `begin` to `end` - 1 that have no error. Valid until the next call.
  [[nodiscard]] std::span<const std::size_t> good_queries(std::size_t begin, std::size_t end) const;
  // Those queries, in rising order, as an engine takes them. Valid until the next call.
  [[nodiscard]] backend::Batch batch(std::span<const std::size_t> queries, std::uint64_t depth) const;

  // Gives the query an error if it has none and one of these scores is infinite.
  void check_scores(std::size_t query, std::span<const Hit> hits) const;
  // The same for hits that are in order, so that an infinite score is at one end.
  void check_ranked(std::size_t query, std::span<const Hit> hits) const {
    if (hits.empty()) return;
    if (std::isinf(hits.front().score) || std::isinf(hits.back().score)) check_scores(query, hits);
  }

 private:
  [[nodiscard]] std::span<const float> values(std::size_t query) const {
    return queries_.subspan(query * searcher_.corpus.dims(), searcher_.corpus.dims());
  }

  Searcher::Impl& searcher_;
  std::span<const float> queries_;
  std::span<const QueryRules> rules_;
  const SearchOptions& options_;
  QueryRules none_;
  RowRange rows_;
  std::uint64_t most_hits_ = 1;
};

// Throws if it is 0.
void check_k(std::uint64_t k);
// Throws if either is NaN.
void check_bounds(ScoreBounds bounds);

// Throws the usage error that a Request would.
void check_options(const SearchOptions& options, const Corpus& corpus);

// Why a query with these values can have no answer, or an empty string.
std::string values_problem(std::span<const float> query, Metric metric, DType corpus_dtype);

std::string overflow_problem(std::uint64_t row, Metric metric);

}  // namespace hrxdb
