// Measures an index against exact search, and finds the effort that reaches a recall.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hrxdb/index.h"
#include "records/queries/query_reader.h"

namespace hrxdb::index {

struct Sample {
  std::vector<float> values;
  std::vector<QueryRules> rules;  // One for each query.

  // Up to `count` rows that the options allow, spread over `range`. Each leaves itself out.
  static Sample of_rows(const Corpus& corpus, const SearchOptions& options, std::size_t count,
                        RowRange range = {});
  // Up to `count` good queries, drawn at random from all that the reader has. The draw is the same in every
  // run.
  static Sample of_queries(QueryReader& reader, std::size_t count);

  [[nodiscard]] std::size_t size() const { return rules.size(); }
  // Every other query, from the first or from the second.
  [[nodiscard]] Sample half(std::size_t first) const;
};

// Takes away the bounds that end the sample's lists, and caps those at the usual k.
void ask_for_nearest(Sample& sample, SearchOptions& options);

struct Recall {
  double value = 0;  // The share of the true hits that were found. A row that ties with the last counts.
  double error = 0;  // Its standard error.
  // A 95% confidence interval for the recall of all the queries that the sample was drawn from.
  double low = 0;
  double high = 1;
};

// Some queries, and what an exact search finds for them.
class Yardstick {
 public:
  Yardstick(Searcher& exact, Sample sample, SearchOptions options);

  [[nodiscard]] const SearchOptions& options() const { return options_; }
  // The queries that have hits. Nothing can be measured without one.
  [[nodiscard]] std::size_t queries() const;
  [[nodiscard]] Recall measure(Searcher& searcher) const;
  // What measure() would give if nothing were missed. No higher recall than its `low` can be shown.
  [[nodiscard]] Recall best_case() const;

 private:
  struct Truth {
    std::uint64_t hits = 0;
    float last_score = 0;
  };

  [[nodiscard]] Recall recall_of(std::span<const double> found) const;

  Sample sample_;
  SearchOptions options_;
  std::vector<Truth> truths_;
};

struct Tuned {
  Effort effort;
  bool reached = false;
};

// Leaves the index's searcher at about the least effort that reaches the recall, with a margin for queries
// that the yardstick lacks, or else at the most. The parts of `fixed` that are not 0 stay. No time is
// measured, so the choice is the same on every device.
Tuned tune(const Index& index, Searcher& searcher, const Yardstick& yardstick, double recall, Effort fixed);

}  // namespace hrxdb::index
