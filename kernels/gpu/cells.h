// The kernels for rows that are grouped in cells. Each cell has members, which are rows, and visitors, which
// must be compared with them. A cell's members are multiplied by all its visitors at once, so each is read
// once.
//
// In the search of an IVF index, the cells are its lists and the visitors are queries. In each round,
//
//   list_visitors   lists, for each cell, the queries that probe it;
//   scan            takes the place of a search's scan (layout.h), and the usual kernels follow.
//
// Any search can also scan a sample of its rows as a single cell, which all the queries visit.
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
#include "kernels/contract/product_code.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

// A scan is divided into tasks. Each multiplies a group of a cell's visitors by a few tiles of its members.
inline constexpr std::uint32_t kProbingGroup = 64;
inline constexpr std::uint32_t kJoiningGroup = 128;  // A join takes one tile at a time.
inline constexpr std::uint32_t kMostTaskTiles = 16;
inline constexpr std::uint32_t kSeedsPerTask = 32;  // For each visitor.

// Evenly spaced rows, which the first `visitors` queries visit.
struct RowSample {
  std::uint32_t first = 0;
  std::uint32_t stride = 1;
  std::uint32_t rows = 0;
  std::uint32_t visitors = 0;
};

// The members of an IVF-PQ index, in the order of CellVisits::members. A scan decodes them to 8-bit codes, in
// which each subspace is padded to whole words.
struct ProductCodes {
  const std::uint8_t* codes = nullptr;
  const float* terms = nullptr;
  const std::uint32_t* codebook = nullptr;  // For each word of a decoded row, that word of every codeword.
  std::uint32_t subspaces = 0;
  std::uint32_t subspace_words = 0;
  Bitmap excluded;
};

struct CellVisits {
  std::uint32_t cells = 0;  // If 0, the sample takes the place of all the arrays.
  RowSample sample;
  const std::uint32_t* member_starts = nullptr;  // For each cell, and then the end of the last.
  const std::uint32_t* members = nullptr;
  RowRun places{0, UINT32_MAX};  // Only the members at these places in each cell are scanned.
  ProductCodes products;         // If it has codes, they are scanned in place of the search's encoding.

  std::uint32_t* visitor_starts = nullptr;
  std::uint32_t* visitor_counts = nullptr;
  Key* visitors = nullptr;  // With product codes, a key's value is the base of the query's estimates.

  std::uint32_t group = kProbingGroup;
  std::uint32_t task_tiles = 1;          // The most that a task takes.
  std::uint32_t* task_starts = nullptr;  // For each cell, and then the number of tasks.

  // The part of `members` that is scanned for a cell.
  [[nodiscard]] HRXDB_SHARED RowRun members_of(std::uint32_t cell) const {
    const std::uint32_t first = member_starts[cell];
    const std::uint32_t size = member_starts[cell + 1] - first;
    return {first + (places.begin < size ? places.begin : size),
            first + (places.end < size ? places.end : size)};
  }
  // For a cell of this size.
  [[nodiscard]] HRXDB_SHARED std::uint32_t tasks_for(std::uint32_t member_count,
                                                     std::uint32_t visitor_count) const {
    return kernels::ceil_div(member_count, task_tiles * kTileRows) * kernels::ceil_div(visitor_count, group);
  }
};

// Which rows a search's scan of cells appends to the candidates.
enum class Nominees : std::uint8_t {
  kReaching,  // Those whose bounds reach the floor.
  kSeeds,     // The best of each part of a task (layout.h).
  // Every row of a sample of FP16 values. Each goes to the slot of its place, and none is counted.
  kAll,
};

// The probes of one round.
struct Probing {
  const Key* nearest_cells = nullptr;  // `probes_each` for each query, the nearest first. 0 for none.
  std::uint32_t probes_each = 0;
  std::uint32_t query_count = 0;
  RowRun ranks;  // The round takes these of each query's probes.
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

// probes.hip. The first follows a scan of FP32 centroids for Nominees::kAll, and writes each query's k
// nearest to the results, as Probing wants them. The second follows prepare_queries().
void choose_probes(Queue queue, const Search& centroids, double longest_centroid);
void encode_for_products(Queue queue, const Search& search, const ProductCodes& products,
                         const kernels::QueryScale* scales);

// scan_cells.hip. A search's encoding is the rows' values or an 8-bit code.
struct CellScans {
  void (*search)(Queue, const Search&, const CellVisits&, Nominees);
  void (*join)(Queue, const PairScan&, const CellVisits&);
};
CellScans plain_cell_scans();
CellScans matrix_cell_scans();

}  // namespace hrxdb::gpu
