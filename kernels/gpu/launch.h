// The kernels, as host functions that queue them. layout.h says how they fit together.
#pragma once

#include <cstdint>

#include "kernels/gpu/layout.h"
#include "kernels/gpu/vendor/runtime.h"

namespace hrxdb::gpu {

// Fails if this build has no code for the current device.
hipError_t probe_kernels();

// prepare.hip
void measure_rows(Queue queue, const Rows& rows, RowRun range, DeviceRowStats* row_stats);
void make_row_coeffs(Queue queue, const Search& search, RowRun range, Bitmap excluded, BoundCoeffs* coeffs);
// Does the first step of prepare_queries() ahead of it, for some of the queries.
void fetch_queries(Queue queue, const Search& search, RowRun range);
void prepare_queries(Queue queue, const Search& search);

// project.hip. Each writes SketchBasis::heads.
void project_rows(Queue queue, const Rows& rows, SketchBasis basis, std::uint32_t length);
void project_queries(Queue queue, const Search& search);

// encode.hip
std::size_t sketching_scratch_floats(unsigned processors, std::uint32_t dims);
void encode_rows(Queue queue, const Rows& rows, const EncodedRows& encoded, SketchBasis basis);
void encode_queries(Queue queue, const Search& search);

// How a scan divides its work. 0 leaves a choice to the scan.
struct ScanShape {
  std::uint32_t threads = 0;  // scan_rows: for each block. A multiple of 64, up to kMaxScanThreads.
  std::uint32_t lanes = 0;    // scan_rows: that share a row, each loading 16 bytes. 4, 8, 16 or 32.
  std::uint32_t group = 0;    // The other scans: queries for each block, rounded to a size that they have.
  // scan_pipelined: whether candidates are rare enough for vendor/prefilter.h to pay.
  bool prefilters = false;
};
inline constexpr std::uint32_t kMaxScanThreads = 512;

// scan_rows.hip
inline constexpr std::uint32_t kFewQueries = 4;  // The most that scan_rows serves with one pass.
Launched scan_rows(Queue queue, const Search& search, Round round, ScanShape shape);
void read_control(Queue queue, const EncodedRows& encoded, std::uint32_t tiles, ScanShape shape,
                  std::uint32_t* sink);

// scan_tiles.hip. Neither these nor the pipelined scan can read a 4-bit sketch.
bool has_matrix_tile();
bool matrix_tile_flushes_subnormals();
Launched scan_plain_tiles(Queue queue, const Search& search, Round round, ScanShape shape);
Launched scan_matrix_tiles(Queue queue, const Search& search, Round round, ScanShape shape);

// vendor/scan_hopper.hip
bool has_pipelined_scan();
Launched scan_pipelined(Queue queue, const Search& search, Round round, ScanShape shape);

// select.hip
void pick_candidates(Queue queue, const Search& search);
void merge_hits(Queue queue, const Search& search, Next next);
// Where the rows' values are not on the device, these take the place of pick, rescore and merge. The first
// keeps the k candidates with the highest bounds, and the second returns those as hits, with their bounds for
// scores.
void shortlist_candidates(Queue queue, const Search& search, Next next);
void close_shortlists(Queue queue, const Search& search);
void sort_results(Queue queue, const Search& search);

// vote.hip. `first_query` is the index in the batch of the search's first query.
void cast_votes(Queue queue, const Search& search, const VoteBuffers& buffers, std::uint32_t first_query);
void count_votes(Queue queue, const VoteBuffers& buffers);

// exact.hip
void rescore_candidates(Queue queue, const Search& search, bool last);
// Follows the last of those.
void rescore_spills(Queue queue, const Search& search);
void rescan_overflowed(Queue queue, const Search& search, Round round);
// Writes the scores of elements [first, first + count) of the queries x rows matrix.
void score_matrix(Queue queue, const Search& search, std::uint64_t first, std::uint32_t count, float* scores);
void score_pairs(Queue queue, const Search& search, const QueryRow* pairs, std::uint32_t count,
                 float* scores);
void gather_rows(Queue queue, const Rows& rows, const std::uint64_t* wanted, std::uint32_t count,
                 float* values);
// Like gather_rows(), but keeps the rows' type and pitch.
void copy_rows(Queue queue, const Rows& rows, const std::uint64_t* wanted, std::uint32_t count, void* copy);

}  // namespace hrxdb::gpu
