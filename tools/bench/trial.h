// A trial: a workload together with its rows, queries and search options.
#pragma once

#include <cstdint>

#include "bench/generator.h"
#include "bench/workload.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

// Timed sample s answers the `batch` queries from s * batch on. The warm-ups take the queries after those.
struct Trial {
  // Takes the workload's shape from the corpus. Excluding every row is a usage error.
  Trial(const Workload& wanted, Corpus rows, QueryGenerator source);

  [[nodiscard]] std::uint64_t timed_queries() const { return workload.samples * workload.batch; }

  // The search that finds the rows that each query is to exclude: its best ones, as when mining hard
  // negatives.
  [[nodiscard]] SearchOptions finding_exclusions() const {
    return {.metric = options.metric, .k = workload.exclude_best, .excluded = options.excluded};
  }

  Workload workload;
  Corpus corpus;
  QueryGenerator queries;
  SearchOptions options;
};

// The rules of a query that excludes the rows of these hits.
QueryRules excluding(std::span<const Hit> hits);

}  // namespace hrxdb::bench
