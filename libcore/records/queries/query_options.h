// What the readers of queries need to know: the input, and the parts of the job that affect a query's rules.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "base/mapped_file.h"
#include "hrxdb/queries.h"

namespace hrxdb {

struct QueryOptions {
  QueryInput input;
  RowRange numbers;  // Only these queries are read. They keep their numbers.
  // For a corpus that is one shard of many: the number that queries give to its first row.
  std::optional<std::uint64_t> row_offset;
  bool exclude_own_id = false;
  // Whether the queries are anchors for a vote. Those have no rules but their bounds, and exclude no row.
  bool are_anchors = false;
  // The job's metric, set only if the job has no k. A query that has no k either, but has a bound such as
  // `min_score`, then gets every row within the bound.
  std::optional<Metric> uncapped_metric;
  // See JobOptions. The skipped hits are added to a query's own k.
  std::uint64_t skip = 0;
  std::optional<float> relative_margin;
  Metric metric = Metric::kCosine;
  ScoreBounds bounds;
  // If set, a copy of the pipe that the input names, so that it can be read twice.
  std::shared_ptr<const MappedFile> copy;

  // Whether the queries can be read only once.
  [[nodiscard]] bool is_piped() const {
    std::error_code missing;
    return !input.vectors && (input.path == "-" || is_other(std::filesystem::status(input.path, missing)));
  }
};

}  // namespace hrxdb
