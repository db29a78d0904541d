// What makes a row a hit.
//
// Every rule applies before selection, so a list is short only when the eligible rows run out.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "hrxdb/row_set.h"
#include "hrxdb/types.h"

namespace hrxdb {

// A number for each row of a corpus. Rows with the same number form a group. Count from 0 up, as each
// thread of a search keeps a bit for every number below the largest.
using Groups = std::shared_ptr<const std::vector<std::uint32_t>>;

// The rules that the queries of a batch share.
struct SearchOptions {
  Metric metric = Metric::kCosine;
  std::uint64_t k = 10;  // From 1 up, or kAllRows.
  RowSet excluded;       // To allow only some rows, exclude their complement().
  RowRange rows;         // Only these can be hits.
  ScoreBounds bounds;    // k still caps a list: to get every row within them, make it kAllRows.
  Groups groups;         // If set, a list holds the best eligible row of each of the k best groups.
};

// One query's own rules. Lists of rows may be in any order and have repeats. A mistake, such as an excluded
// row past the last, is that query's error.
struct QueryRules {
  // Each replaces the batch's value.
  std::optional<std::uint64_t> k;
  std::optional<float> min_score;
  std::optional<float> max_score;
  // These narrow the batch's eligible rows further.
  std::vector<std::uint64_t> excluded_rows;
  std::optional<std::vector<std::uint64_t>> only_rows;
  // Rows to score as well, whatever the other rules say; see Results::scored().
  std::vector<std::uint64_t> scored_rows;
};

}  // namespace hrxdb
