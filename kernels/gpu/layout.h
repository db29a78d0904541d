// What the GPU kernels read and write: the resident rows, and the workspace of a batch of queries.
//
// A search visits the tiles in rounds, each a larger sample than the last. In each round,
//
//   scan     appends to a query's candidates each row whose bound reaches its floor;
//   pick     chooses the most promising candidates, as they are the ones that can raise the floor;
//   rescore  gives those their exact scores, which makes them hits;
//   rescan   scores the whole round exactly for any query whose candidates did not fit;
//   merge    keeps the best k hits, raises the floor and makes room by dropping candidates under it.
//
// The candidates left after the last round are rescored too. The host decides nothing along the way.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/contract/bits.h"
#include "kernels/contract/bound.h"
#include "kernels/contract/key.h"
#include "kernels/contract/sketch.h"
#include "kernels/contract/vote.h"

namespace hrxdb::gpu {

using kernels::Key;
using kernels::RowTerms;

inline constexpr std::uint32_t kTileRows = 128;
inline constexpr std::uint32_t kChunkBytes = 16;   // The widest load; rows are padded to it.
inline constexpr std::uint32_t kStepBytes = 128;   // A matrix tile's depth; query images are padded to it.
inline constexpr std::uint32_t kQueryGroup = 256;  // The widest matrix tile; a batch is padded to it.

// Keys hold 32-bit rows, and a counter of candidates must not wrap.
inline constexpr std::uint64_t kMaxRows = std::uint64_t{1} << 31;

// The FP16 image of a query, or of an FP32 row, is the vector scaled to this length. No value can then
// overflow, and those small enough to be subnormal are too small to matter.
inline constexpr double kImageNorm = 16384;

// The part of fp16_scan_error() that comes from adding up the products.
HRXDB_SHARED float fp16_sum_error(std::uint32_t dims) { return static_cast<float>(dims + 32) * 0x1p-22F; }

// What a chip that takes subnormals for zero can lose of a row that is not an image: a length, not a share.
HRXDB_SHARED double fp16_flush_error(std::uint32_t dims) {
  return 0x1p-14 * std::sqrt(static_cast<double>(dims));
}

// The most that an FP16 scan's dot product can be off, as a share of |x| (the query has length 1).
//
// Rounding a vector to its image moves each value by 2^-11 of itself or, if subnormal or flushed, by 2^-28
// of the length; by Cauchy-Schwarz the product moves by no more than the vector did. Products of FP16
// values are exact in FP32. Adding one errs by at most 2^-23 of Σ|products| <= |x| even if it truncates,
// as matrix cores do; that is doubled, since they also align several addends to the largest at once.
HRXDB_SHARED float fp16_scan_error(std::uint32_t dims, bool rows_are_rounded) {
  const float rounding = 0x1p-11F + 0x1p-19F;
  return (rows_are_rounded ? 2 * rounding : rounding) + fp16_sum_error(dims);
}

// The corpus on the device. Padding is zero.
struct Rows {
  std::uint16_t* halves = nullptr;  // The values themselves or, if `wide` holds those, their images.
  float* wide = nullptr;            // FP32, for a corpus that FP16 cannot hold exactly.
  double* squares = nullptr;  // Σx², in the order of the exact score. NaN for a row with NaN or infinity.
  std::uint32_t count = 0;
  std::uint32_t dims = 0;
  std::uint32_t pitch = 0;      // Values from one row to the next.
  std::byte* packed = nullptr;  // In place of the other arrays, for Hamming distances. A value is a byte.
  bool tiered = false;          // Whether those are the codes of a binary index.
};

// What a scan reads in place of the rows: their FP16 values, a sketch, or packed bits. It has room for
// whole tiles.
struct Image {
  unsigned bits = 16;
  std::uint32_t row_bytes = 0;
  std::uint32_t query_bytes = 0;  // Of a query in the matching code: FP16, or 8 bits for either sketch.
  std::byte* rows = nullptr;
  kernels::SketchRow* sketch_rows = nullptr;
  // Borrowed and adopted rows have no such room, so their last tile is read from a padded copy.
  const std::byte* tail = nullptr;
  std::uint32_t tail_row = UINT32_MAX;

  [[nodiscard]] HRXDB_SHARED bool is_sketch() const { return bits == 4 || bits == 8; }
};

// An image without its memory.
inline Image image_shape(const Rows& rows, unsigned bits) {
  if (bits == 1) return {bits, rows.pitch, kernels::round_up(rows.pitch, kStepBytes)};
  const std::uint32_t values = bits == 16 ? rows.pitch : kernels::sketch_dims(rows.dims);
  return {bits, values * bits / 8, kernels::round_up(bits == 16 ? 2 * values : values, kStepBytes)};
}

// What it takes to encode a vector.
struct Sketching {
  const float* axis = nullptr;
  float* scratch = nullptr;  // Only for vectors too long for shared memory.
};

// Row r is bit r % 64 of word r / 64.
struct Bitmap {
  const std::uint64_t* words = nullptr;
  std::uint64_t word_count = 0;
  std::uint64_t first_bit = 0;  // Of row 0, if the rows are a later segment of what the bits stand for.

  [[nodiscard]] HRXDB_SHARED bool has(std::uint32_t row) const {
    const std::uint64_t bit = first_bit + row;
    return bit / 64 < word_count && (words[bit / 64] >> bit % 64 & 1) != 0;
  }
};

struct RowRun {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  [[nodiscard]] HRXDB_SHARED bool has(std::uint32_t row) const { return row >= begin && row < end; }
};

struct alignas(8) Pair {
  std::uint32_t query;
  std::uint32_t row;
};

struct OddRows {
  std::uint32_t bad = 0;
  std::uint32_t first_bad = UINT32_MAX;
  std::uint32_t zero = 0;
};

// The tiles first + stride * j, for every j or, if `skip` is not 0, for those that it does not divide.
struct Round {
  std::uint32_t first = 0;
  std::uint32_t stride = 1;
  std::uint32_t skip = 0;
  std::uint32_t tiles = 0;

  [[nodiscard]] HRXDB_SHARED std::uint32_t first_row(std::uint32_t index) const {
    const std::uint32_t j = skip == 0 ? index : index + index / (skip - 1) + 1;
    return (first + stride * j) * kTileRows;
  }
};

// What a scan needs to know of a query. Padding has a NaN floor, which no bound reaches.
struct QueryTerms {
  float floor;
  float weight;
  float along;
};

struct QueryState {
  double squares = 0;
  kernels::Band band;
  Key worst_hit = 0;             // The k-th best so far, or 0 while there are fewer.
  Key cut = 1;                   // Candidates from this key up are the next to be rescored.
  std::uint32_t candidates = 0;  // Goes on counting past the last slot.
  std::uint32_t carried = 0;     // How many of those are from earlier rounds.
  std::uint32_t hits = 0;
  std::uint32_t rescored = 0;
  float zoom = 1;
  std::uint32_t survivors = 0;  // The rows that the last floor could not rule out, or that were rescanned.
};

// Heads each query's k keys in the results.
struct ListHeader {
  std::uint32_t survivors;
  std::uint32_t rescored;
};

// As the survivors of a shortlist: its candidates overflowed, so it says nothing.
inline constexpr std::uint32_t kOverflowed = UINT32_MAX;

struct Search {
  Rows rows;
  Image image;
  Sketching sketching;
  const RowTerms* row_terms = nullptr;
  Metric metric = Metric::kCosine;
  std::uint32_t k = 0;
  RowRun range;  // Scans take whole tiles, so they may nominate rows just outside it.

  std::uint32_t query_count = 0;
  float* queries = nullptr;         // Read only once, so it may be pinned host memory.
  kernels::Band* bands = nullptr;   // Likewise. Null if no query has bounds.
  double* query_doubles = nullptr;  // The same values, at the pitch of the rows.
  std::byte* query_images = nullptr;
  QueryTerms* query_terms = nullptr;
  QueryState* states = nullptr;

  std::uint32_t candidate_slots = 0;  // For each query. Keys hold bounds on the merit.
  std::uint32_t hit_slots = 0;        // For each query. Keys hold exact scores, oriented.
  Key* candidates = nullptr;
  Key* hits = nullptr;
  Key* results = nullptr;  // For each query, a ListHeader and k keys, best first; 0 for none. Only written.

  std::uint32_t* overflow_count = nullptr;
  std::uint32_t* overflowed = nullptr;  // The queries that this round must be rescanned for.
  std::uint32_t rescan_blocks = 0;
  std::uint32_t rescan_parts = 0;  // How many blocks share one query's round. Each adds up to k hits.
  std::uint32_t rescan_slots = 0;  // For each block; at least k + kTileRows.
  Key* rescan_keys = nullptr;

  [[nodiscard]] std::uint32_t first_tile() const { return range.begin / kTileRows; }
  [[nodiscard]] std::uint32_t end_tile() const { return kernels::ceil_div(range.end, kTileRows); }
  [[nodiscard]] HRXDB_SHARED Key* candidates_of(std::size_t query) const {
    return candidates + query * candidate_slots;
  }
  [[nodiscard]] HRXDB_SHARED Key* hits_of(std::size_t query) const { return hits + query * hit_slots; }
  [[nodiscard]] HRXDB_SHARED double* doubles_of(std::size_t query) const {
    return query_doubles + query * rows.pitch;
  }
  // For the bounds of a scan. Until there are k hits, it comes from the worst score that the query allows.
  [[nodiscard]] HRXDB_SHARED float floor_of(const QueryState& state) const {
    if (metric == Metric::kHamming) {
      const kernels::BitMerit merit{rows.count, rows.dims};
      return state.worst_hit != 0 ? merit.floor(state.worst_hit) : merit.floor(state.band);
    }
    const float worst = state.worst_hit != 0 ? kernels::key_value(state.worst_hit) : state.band.worst;
    return kernels::merit_floor(metric, kernels::oriented(metric, worst), state.squares, state.zoom);
  }
};

// The most blocks that share the counting of votes.
inline constexpr std::uint32_t kBallotParts = 1024;

struct BallotBox {
  RowRun rows;
  const std::uint8_t* families = nullptr;  // For each query of the batch.
  Key* voted = nullptr;                    // For each row, a bit for each family.
  unsigned min_votes = 1;
  std::uint32_t* part_counts = nullptr;
  kernels::Votes* winners = nullptr;  // With room for every row. This and the next are only written.
  std::uint32_t* winner_count = nullptr;
};

}  // namespace hrxdb::gpu
