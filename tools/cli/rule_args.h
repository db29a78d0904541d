// The options that say what makes a row a hit.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/files.h"
#include "cli/tool.h"
#include "hrxdb/rules.h"
#include "jobs/row_filter.h"
#include "records/output/result_writer.h"

namespace hrxdb::cli {

struct RuleArgs {
  explicit RuleArgs(Tool& tool);

  // That of -k; else all, if there is a bound on the worse side; else the default.
  [[nodiscard]] std::uint64_t k() const;
  // A range from the command line, in the corpus's own numbers.
  [[nodiscard]] RowRange without_offset(RowRange given) const;
  [[nodiscard]] RowRange own_rows() const { return without_offset(rows); }

  // Before the corpus is opened: refuses what does not go together, and adds the files that the options name.
  void prepare(Files& files) const;
  // Tells the output what the rules mean for it.
  void describe(ResultOptions& output) const;
  // Reads those files.
  [[nodiscard]] SearchOptions resolve(const Corpus& corpus) const;

  Metric metric = SearchOptions{}.metric;
  std::uint64_t given_k = 0;  // 0 without -k.
  std::optional<float> min_score;
  std::optional<float> max_score;
  jobs::RowFilter filter;
  bool exclude_query_id = false;
  std::string group_column;
  RowRange rows;  // With the offset, as given.

 private:
  void warn_if_nothing_can_match(const Corpus& corpus) const;

  Tool& tool_;
};

// Throws a usage error that names `option` if the corpus has rows but no ids.
void require_ids(const Corpus& corpus, const std::string& option);

}  // namespace hrxdb::cli
