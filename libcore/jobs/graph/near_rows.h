// Lets a threshold search of very many queries use cells (cell_join.h).
//
// The queries are read once ahead of the search, and joined with the corpus like the rows of a second one.
// Each is then searched as usual, but only among the rows that the join found near it. So every other rule
// applies as it always does.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jobs/graph/cell_join.h"
#include "records/queries/queries.h"

namespace hrxdb::jobs {

class NearRows {
 public:
  // The job's queries must not come from a pipe, and `count` is about how many there are. Returns nothing if
  // it cannot use cells, or if they would not pay.
  static std::optional<NearRows> find(const Job& job, std::uint64_t count);

  // The queries that still need a scan.
  [[nodiscard]] std::uint64_t unsettled_queries() const { return count_ - known_.settled.count(); }
  // Reports the join's work, and what it found of the corpus's rows, once the job's searcher has started.
  void report_to(Job& job) const;
  // The batch's rules, with the rows that each query may match narrowed to those near it.
  [[nodiscard]] std::vector<QueryRules> narrowed(const Queries& batch) const;

 private:
  NearRows(KnownPairs known, std::uint64_t first, std::uint64_t count)
      : known_{std::move(known)}, first_{first}, count_{count} {}

  KnownPairs known_;     // The queries are its first rows, and the corpus's follow.
  std::uint64_t first_;  // The number of the first query.
  std::uint64_t count_;
};

}  // namespace hrxdb::jobs
