// A workload describes what a benchmark measures: the size of the corpus, the batch, k and the rules.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/types.h"

namespace hrxdb::bench {

// The lengths of the documents and queries that are generated for MaxSim, which are typical of ColBERT.
inline constexpr std::uint32_t kDocumentVectors = 128;
inline constexpr std::uint32_t kQueryVectors = 32;

struct Workload {
  std::string_view name = "custom";
  std::uint64_t rows = 10'000'000;
  std::uint32_t dims = 384;
  std::uint32_t prefix = 0;  // If not 0, only so many of each generated row's values are searched.
  std::uint64_t batch = 1;   // Queries in each search, or kAllRows for as many as there are rows.
  std::uint64_t k = 10;
  Metric metric = Metric::kCosine;
  std::uint64_t exclude_first = 0;
  std::uint64_t exclude_best = 0;    // Each query excludes this many of its own best rows.
  std::uint64_t threshold_hits = 0;  // A bound passes about this many rows for each query.
  double filter = 1;                 // The share of the rows that can match.
  std::uint32_t groups = 0;
  bool rows_as_queries = false;
  bool scores_given = false;  // No search: top-k of a matrix of batch x rows scores.
  bool is_primitive = false;  // No search: the column primitive of this name, on `rows` values.
  bool votes = false;         // No search: the queries of a batch vote for their k best rows.
  bool matches = false;       // No search: the rows are matched by margin with the queries of a batch.
  std::uint32_t warmups = 3;
  std::uint32_t samples = 30;

  [[nodiscard]] bool has_rules() const {
    return exclude_best > 0 || threshold_hits > 0 || filter < 1 || groups > 0;
  }
  // Whether it is timed only as a whole, so that the times of its parts are not reported.
  [[nodiscard]] bool is_job() const { return votes || matches || metric == Metric::kMaxSim; }
  // About how many hits a query has.
  [[nodiscard]] std::uint64_t hits() const {
    return std::min({k, rows, threshold_hits > 0 ? threshold_hits : kAllRows});
  }
};

// How to arrange the rows as a worst case for pruning, so that the first query's k-th best score so far rules
// out as few as possible.
struct RowArrangement {
  std::string order = "given";  // Or "ascending": each row scores at least as well as the one before.
  double copies = 0;            // The share of rows, scattered, that become copies of the best one.

  [[nodiscard]] bool any() const { return order != "given" || copies > 0; }
};

// The workloads that "all" stands for. The manual's figures are for these.
std::span<const Workload> main_workloads();

// All that --workload takes, ending in "all".
std::vector<std::string> workload_names();

// An unknown name is a usage error.
const Workload& find_workload(std::string_view name);

}  // namespace hrxdb::bench
