// Decides from samples whether a join by cells will pay, and finds the cells' centroids.
//
// A dense cluster, such as a million copies of one row, has too many pairs to list, and would take most of
// the centroids. So its rows are found first and marked as *crowded*. The join leaves out the pairs of two
// crowded rows, and the job finds what it needs of those by searching, as it would without cells.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/joiner.h"
#include "jobs/job.h"

namespace hrxdb::jobs {

// The settings of a schedule that concern cells.
struct CellSchedule {
  explicit CellSchedule(const DeviceOptions& options);

  std::optional<std::uint64_t> cells;  // The number to use, whether or not that pays. With 0 there are none.
  std::uint64_t crowd;                 // A row is crowded if it is close to about this many.
};

// Which pairs a join must find: those with a row among its *subjects*.
struct JoinScope {
  std::uint64_t rows = 0;      // Of the whole corpus.
  RowRange subjects;           // Its first rows or its last.
  bool joins_subjects = true;  // Whether the pairs of two subjects count too.

  [[nodiscard]] RowSet others() const;
  // The share of all pairs of rows that count.
  [[nodiscard]] double share() const;
};

struct CellPlan {
  std::vector<float> centroids;
  RowSet crowded;
  double seconds = 0;  // About how long one device would take for the join.
};

// Whether so many rows are enough for a failed attempt on the device to cost little, and for cells to pay at
// best.
bool is_worth_trying(const JoinScope& scope, std::uint64_t eligible_rows, const DeviceOptions& device);

// Whether a threshold under this metric keeps a row's partners within some distance.
bool bounds_distance(const backend::JoinRule& rule);

// Returns nothing unless the job is of a kind that can use cells, and large enough to try them on some
// device.
std::optional<JoinScope> scope_for_cells(JobKind kind, const Job& job);

// Works on `device`, which names one. `passes` is how often every row would have to be read. Returns nothing
// if cells would not pay.
std::optional<CellPlan> plan_cells(JobKind kind, const Job& job, const JoinScope& scope,
                                   const DeviceOptions& device, std::uint64_t passes);

}  // namespace hrxdb::jobs
