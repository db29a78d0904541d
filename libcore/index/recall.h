// Measures an index against exact search, and finds the effort that reaches a recall.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hrxdb/index.h"
#include "records/queries/query_reader.h"

namespace hrxdb::index {

struct QuerySample {
  std::vector<float> values;
  std::vector<QueryRules> rules;  // One for each query.

  // Uses up to `count` eligible rows, spread over `range`, as queries. Each excludes its own row.
  static QuerySample of_rows(const Corpus& corpus, const SearchOptions& options, std::size_t count,
                             RowRange range = {});
  // Up to `count` good queries, drawn at random from all that the reader has. The draw is the same in every
  // run.
  static QuerySample of_queries(QueryReader& reader, std::size_t count);

  [[nodiscard]] std::size_t size() const { return rules.size(); }
  // Every second query, starting from index `first` (0 or 1).
  [[nodiscard]] QuerySample half(std::size_t first) const;
};

// Turns threshold searches into top-k searches: removes the bounds on the worse side, and caps k at the
// default.
void ask_for_nearest(QuerySample& sample, SearchOptions& options);

struct RecallEstimate {
  double value = 0;  // The share of the true hits that were found. A row that ties with the last counts.
  double error = 0;  // Its standard error.
  // A 95% confidence interval for the recall of all the queries that the sample was drawn from.
  double low = 0;
  double high = 1;
};

// Measures a searcher's recall on a sample of queries, against the results of an exact search.
class RecallMeter {
 public:
  RecallMeter(Searcher& exact, QuerySample sample, SearchOptions options);

  [[nodiscard]] const SearchOptions& options() const { return options_; }
  // How many queries have exact hits. Recall can be measured only if there is at least one.
  [[nodiscard]] std::size_t queries() const;
  [[nodiscard]] RecallEstimate measure(Searcher& searcher) const;
  // What measure() would return if nothing were missed. Its `low` is the highest recall that this sample can
  // confirm.
  [[nodiscard]] RecallEstimate best_case() const;

 private:
  struct Truth {
    std::uint64_t hits = 0;
    float last_score = 0;
  };

  [[nodiscard]] RecallEstimate recall_of(std::span<const double> found) const;

  QuerySample sample_;
  SearchOptions options_;
  std::vector<Truth> truths_;
};

struct TunedEffort {
  Effort effort;
  bool reached = false;
};

// Sets the searcher to about the least effort at which the lower confidence bound reaches `recall`, or to the
// greatest effort if none does. Non-zero members of `fixed` are kept. No time is measured, so the choice is
// the same on every device.
TunedEffort tune(const Index& index, Searcher& searcher, const RecallMeter& meter, double recall,
                 Effort fixed);

}  // namespace hrxdb::index
