// The kernels for rows that are grouped in cells. Each cell has members, which are rows, and visitors, which
// must be compared with them. A cell's members are multiplied by all its visitors at once, so each is read
// once.
//
// In the search of a flat index, the cells are its lists and the visitors are queries. In each round,
//
//   list_visitors   lists, for each cell, the queries that probe it;
//   scan            takes the place of a search's scan (layout.h), and the usual kernels follow.
//
// In a join (contract/cells.h), the visitors are rows too. For some rows and some cells,
//
//   make_balls      makes a row of each visitor's ball;
//   a search's scan, whose queries are the centroids, nominates the balls that hold each;
//   adopt_visitors  takes those candidates as the visitors;
//   scan            lists the pairs that the 8-bit codes cannot rule out;
//   score_found     gives them their exact scores.
#pragma once

#include <cstdint>

#include "kernels/contract/cells.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

// The visitors that one task takes, with a tile of members. A list has fewer than a join's cell.
inline constexpr std::uint32_t kProbingGroup = 64;
inline constexpr std::uint32_t kJoiningGroup = 128;

struct CellVisits {
  std::uint32_t cells = 0;
  const std::uint32_t* member_starts = nullptr;  // For each cell, and then the end of the last.
  const std::uint32_t* members = nullptr;
  RowRun places{0, UINT32_MAX};  // Only the members at these places in each cell are scanned.

  std::uint32_t* visitor_starts = nullptr;
  std::uint32_t* visitor_counts = nullptr;
  Key* visitors =
      nullptr;  // For a query, the key's high half is the number of leading members that it skips.
  std::uint32_t* task_starts = nullptr;  // For each cell, and then the number of tasks.

  // The part of `members` that is scanned for a cell.
  [[nodiscard]] HRXDB_SHARED RowRun members_of(std::uint32_t cell) const {
    const std::uint32_t first = member_starts[cell];
    const std::uint32_t size = member_starts[cell + 1] - first;
    return {first + (places.begin < size ? places.begin : size),
            first + (places.end < size ? places.end : size)};
  }
};

// The probes of one round.
struct Probing {
  const Key* nearest_cells = nullptr;  // The results of a search of the centroids.
  std::uint32_t probes_each = 0;
  std::uint32_t query_count = 0;
  RowRun ranks;               // The round takes these of each query's probes.
  std::uint32_t skipped = 0;  // The members of each query's nearest cell that an earlier round has scanned.
};

struct Balls {
  Rows rows;
  const std::uint32_t* labels = nullptr;  // One past the last centroid for a row that visits nothing.
  const float* centroids = nullptr;
  std::uint32_t centroid_count = 0;
  Metric metric = Metric::kCosine;
  double distance = 0;
  // These have room for whole tiles.
  std::uint16_t* centres = nullptr;  // As scaled FP16 copies.
  BoundCoeffs* coeffs = nullptr;     // They give a ball a squared distance of at most 0 from any point in it.
};

struct JoinSide {
  Rows rows;
  EncodedRows codes;
};

struct PairScan {
  JoinSide members;
  JoinSide visitors;
  Metric metric = Metric::kCosine;
  kernels::ScoreBand band;
  float distance = 0;
  RowRun tasks;

  std::uint32_t slots = 0;  // Of each list. At least the pairs of one task.
  QueryRow* candidates = nullptr;
  unsigned long long* candidate_count = nullptr;  // Goes on counting past the last slot.
  kernels::FoundPair* found = nullptr;
  std::uint32_t* found_count = nullptr;
};

// cells.hip. The counts of visitors must be 0 for the first.
void list_visitors(Queue queue, const Probing& probing, const CellVisits& visits);
void make_balls(Queue queue, const Balls& balls);
void adopt_visitors(Queue queue, const Search& centroids, const CellVisits& visits);
void score_found(Queue queue, const PairScan& job, std::uint32_t candidates);

// scan_cells.hip. A search's encoding is the rows' values or their 8-bit sketch.
struct CellScans {
  void (*search)(Queue, const Search&, const CellVisits&);
  void (*join)(Queue, const PairScan&, const CellVisits&);
};
CellScans plain_cell_scans();
CellScans matrix_cell_scans();

}  // namespace hrxdb::gpu
