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
  // Every close pair that has a row that is not crowded (cell_plan.h). They are in the order of their earlier
  // rows for find_pairs(), which has no crowded rows, and otherwise in that of their later ones.
  PairStore pairs;
  // The rows that are not crowded, which therefore need no search.
  RowSet settled;
  bool has_crowded_rows = false;
  backend::RowStats row_stats;
  SearchStats stats;
};

// Returns nothing if the job cannot use cells, or if they would not pay.
std::optional<KnownPairs> join_by_cells(JobKind kind, Job& job);

}  // namespace hrxdb::jobs
