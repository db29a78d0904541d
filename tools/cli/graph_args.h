// The options that say what hrxdb-graph prints.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "cli/search_args.h"
#include "cli/tool.h"
#include "jobs/graph/graph.h"

namespace hrxdb::cli {

class GraphArgs {
 public:
  explicit GraphArgs(Tool& tool);

  // Refuses options that do not go together.
  void check(SearchArgs& search) const;
  // Which bound counts depends on the metric, which an index or the corpus may name. So this comes after
  // opening.
  void check_bounds(const RuleArgs& rules) const;

  // What to print instead of the k-NN graph, if anything.
  [[nodiscard]] std::optional<GraphLines> lines() const;
  [[nodiscard]] jobs::Self self() const {
    return self_ == "first" ? jobs::Self::kFirst : jobs::Self::kExclude;
  }
  // The rows that the job works through.
  [[nodiscard]] RowRange rows(const SearchArgs& search, const Corpus& corpus) const;
  // Of the time that those take, for Progress.
  [[nodiscard]] double trend(RowRange rows, const Corpus& corpus) const;

 private:
  // Whether each row's line depends on other rows' pairs, so that the job cannot be split by query rows.
  [[nodiscard]] bool is_whole() const { return lines().value_or(GraphLines::kPairs) != GraphLines::kPairs; }

  Tool& tool_;
  std::array<bool, 3> chosen_{};  // For each of GraphLines.
  std::string self_;
  RowRange query_rows_;
};

}  // namespace hrxdb::cli
