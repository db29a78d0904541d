// Finds the close pairs of a corpus by cells (kernels/contract/cells.h), before a graph job starts on its
// rows.
//
//   plan  ─▶  label every row  ─▶  join the cells, a part at a time on each device  ─▶  sort the pairs
#pragma once

#include <optional>

#include "backend/engine.h"
#include "jobs/graph/pair_store.h"
#include "jobs/job.h"

namespace hrxdb::jobs {

struct KnownPairs {
  // Every close pair of the job's scope that has a settled row. For duplicates and components they are in the
  // order of their later rows, and otherwise in that of their earlier ones. find_pairs() has no crowded rows.
  PairStore pairs;
  // The subjects that are not crowded (cell_plan.h), which therefore need no search.
  RowSet settled;
  bool has_crowded_rows = false;
  backend::RowStats row_stats;  // Of the rows that may be hits.
  SearchStats stats;
};

// Returns nothing if the job cannot use cells, or if they would not pay.
std::optional<KnownPairs> join_by_cells(JobKind kind, Job& job);

}  // namespace hrxdb::jobs
