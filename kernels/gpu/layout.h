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
// With a head or an index there is no rescan. Candidates that do not fit are *spilled* to a pool that all the
// queries share, and are rescored at the end. If that is full too, the query is abandoned, and the host
// searches it again.
//
// Small rounds cost nearly as much as large ones, so a search may start with *seeds* in their place. It scans
// a sample, of which each small part nominates only its best row. Those give it a floor, and are then
// forgotten, as the rounds will find them again.
//
// For a deep list, the early rounds may instead keep far fewer than k hits: as many as their sample should
// hold of the final k, and a margin. The floor is then a guess. It was right if k hits beat it in the end,
// and otherwise the query is abandoned too.
//
// The candidates left after the last round are rescored too. The host decides nothing along the way.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/contract/bits.h"
#include "kernels/contract/bound.h"
#include "kernels/contract/encoding.h"
#include "kernels/contract/key.h"
#include "kernels/contract/sketch.h"
#include "kernels/contract/vote.h"

namespace hrxdb::gpu {

using kernels::BoundCoeffs;
using kernels::Encoding;
using kernels::Key;

inline constexpr std::uint32_t kTileRows = 128;
inline constexpr std::uint32_t kChunkBytes = 16;   // The widest load; rows are padded to it.
inline constexpr std::uint32_t kStepBytes = 128;   // A matrix tile's depth; query codes are padded to it.
inline constexpr std::uint32_t kQueryGroup = 256;  // The widest matrix tile; a batch is padded to it.

// Keys hold 32-bit rows, and a counter of candidates must not wrap.
inline constexpr std::uint64_t kMaxRows = std::uint64_t{1} << 31;

// For an FP16 scan, a query or an FP32 row is scaled to this length and rounded: its *scaled FP16 copy*. No
// value can then overflow, and those small enough to be subnormal are too small to matter.
inline constexpr double kScaledNorm = 16384;

// The part of fp16_scan_error() that comes from adding up the products.
HRXDB_SHARED float fp16_sum_error(std::uint32_t dims) { return static_cast<float>(dims + 32) * 0x1p-22F; }

// How much of an unscaled FP16 row is lost on a chip that flushes subnormals to zero. This is an absolute
// length, not a share of |x|.
HRXDB_SHARED double fp16_flush_error(std::uint32_t dims) {
  return 0x1p-14 * std::sqrt(static_cast<double>(dims));
}

// The most that an FP16 scan's dot product can be off, as a share of |x| (the query has length 1).
//
// Rounding a vector to its scaled FP16 copy moves each value by 2^-11 of itself or, if subnormal or flushed,
// by 2^-28 of the length; by Cauchy-Schwarz the product moves by no more than the vector did. Products of
// FP16 values are exact in FP32. Adding one errs by at most 2^-23 of Σ|products| <= |x| even if it truncates,
// as matrix cores do; that is doubled, since they also align several addends to the largest at once.
HRXDB_SHARED float fp16_scan_error(std::uint32_t dims, bool rows_are_rounded) {
  const float rounding = 0x1p-11F + 0x1p-19F;
  return (rows_are_rounded ? 2 * rounding : rounding) + fp16_sum_error(dims);
}

// The corpus on the device. Padding is zero.
struct Rows {
  std::uint16_t* halves = nullptr;  // The values or, if `wide` holds those, their scaled FP16 copies.
  float* wide = nullptr;            // FP32, for a corpus that FP16 cannot hold exactly.
  double* squares = nullptr;  // Σx², in the order of the exact score. NaN for a row with NaN or infinity.
  std::uint32_t count = 0;
  std::uint32_t dims = 0;
  std::uint32_t pitch = 0;      // Values from one row to the next.
  std::byte* packed = nullptr;  // In place of the other arrays, for Hamming distances. A value is a byte.
  bool tiered = false;          // Whether `packed` holds the codes of a binary index.

  // False if the device holds only a sketch of the rows, and so cannot score them exactly.
  [[nodiscard]] bool has_values() const { return halves != nullptr || packed != nullptr; }
  // Some of the rows, which have values.
  [[nodiscard]] Rows slice(std::uint32_t first, std::uint32_t length) const {
    const std::size_t offset = std::size_t{first} * pitch;
    return {halves + offset, wide != nullptr ? wide + offset : nullptr, squares + first, length, dims, pitch};
  }
  [[nodiscard]] Encoding encoding() const { return packed != nullptr ? Encoding::kBits : Encoding::kValues; }
};

// Calls launch_for(values) with the rows' own values, which are FP32 or FP16.
template <typename LaunchFor>
void with_values(const Rows& rows, const LaunchFor& launch_for) {
  rows.wide != nullptr ? launch_for(static_cast<const float*>(rows.wide))
                       : launch_for(static_cast<const std::uint16_t*>(rows.halves));
}

// What a scan reads in place of the rows: their FP16 values, a sketch, or packed bits. It has room for
// whole tiles.
struct EncodedRows {
  Encoding encoding = Encoding::kValues;
  std::uint32_t row_bytes = 0;
  std::uint32_t query_bytes = 0;  // Of a query in the matching code: FP16, or 8 bits for either sketch.
  std::byte* rows = nullptr;
  kernels::SketchRow* sketch_rows = nullptr;
  // Rows read in place from the host, or adopted from the caller, are not padded to whole tiles. So their
  // last tile is read from this padded copy.
  const std::byte* tail = nullptr;
  std::uint32_t tail_row = UINT32_MAX;
  std::uint32_t code_length = 0;  // The number of values in a sketch's code.

  [[nodiscard]] bool is_sketch() const { return info(encoding).is_sketch(); }
  // The part of a sketch from this row on.
  [[nodiscard]] EncodedRows from(std::size_t row) const {
    EncodedRows part = *this;
    part.rows += row * row_bytes;
    part.sketch_rows += row;
    return part;
  }
};

// The sizes of the rows in an encoding, with no memory attached.
inline EncodedRows encoded_shape(const Rows& rows, Encoding encoding) {
  const kernels::EncodingInfo& entry = info(encoding);
  const std::uint32_t values = entry.is_sketch()             ? code_length(encoding, rows.dims)
                               : encoding == Encoding::kBits ? 8 * rows.pitch
                                                             : rows.pitch;
  return {.encoding = encoding,
          .row_bytes = values * entry.bits / 8,
          .query_bytes = kernels::round_up(values * entry.query_bits / 8, kStepBytes),
          .code_length = values};
}

// What it takes to encode a vector.
struct SketchBasis {
  const float* axis = nullptr;
  float* scratch = nullptr;  // Only for vectors too long for shared memory.
  // Only for a head: its directions, and room for each vector's products with them.
  const float* directions = nullptr;
  float* heads = nullptr;
};

// Row r is bit r % 64 of word r / 64.
struct Bitmap {
  const std::uint64_t* words = nullptr;
  std::uint64_t word_count = 0;
  std::uint64_t first_bit = 0;  // The bit for row 0, which is not bit 0 if these rows are a later segment.

  [[nodiscard]] HRXDB_SHARED bool has(std::uint32_t row) const {
    const std::uint64_t bit = first_bit + row;
    return bit / 64 < word_count && (words[bit / 64] >> bit % 64 & 1) != 0;
  }
};

struct RowRun {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  [[nodiscard]] HRXDB_SHARED bool has(std::uint32_t row) const { return row >= begin && row < end; }
  [[nodiscard]] HRXDB_SHARED std::uint32_t size() const { return end - begin; }
};

struct alignas(8) QueryRow {
  std::uint32_t query;
  std::uint32_t row;
};

struct DeviceRowStats {
  std::uint32_t bad = 0;
  std::uint32_t first_bad = UINT32_MAX;
  std::uint32_t zero = 0;
};

// The tiles of one round: first + stride * j for j = 0, 1, 2, ... If `skip` is not 0, its multiples are left
// out, as earlier rounds have scanned them.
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
struct QueryCoeffs {
  float floor;
  float weight;
  float along;
};

struct QueryState {
  double squares = 0;
  kernels::ScoreBand band;
  Key worst_hit = 0;             // The k-th best so far, or 0 while there are fewer.
  Key cut = 1;                   // Candidates from this key up are the next to be rescored.
  std::uint32_t candidates = 0;  // Goes on counting past the last slot.
  std::uint32_t carried = 0;     // How many of those are from earlier rounds.
  std::uint32_t hits = 0;
  std::uint32_t rescored = 0;
  float zoom = 1;
  std::uint32_t survivors = 0;  // The rows that the last floor could not rule out, or that were rescanned.
};

struct alignas(16) Candidate {
  Key key;
  std::uint32_t query;
};

struct Spills {
  std::uint32_t slots = 0;
  std::uint32_t* count = nullptr;  // Goes on counting a little past the last slot.
  Candidate* candidates = nullptr;
};

// What follows a round.
enum class Next : std::uint8_t {
  kNothing,
  kRound,
  kFirstRound,  // This one was of seeds, so only its floors are kept.
};

// Heads each query's k keys in the results.
struct ListHeader {
  std::uint32_t survivors;
  std::uint32_t rescored;
};

// As a query's survivors: it was abandoned, so its list means nothing.
inline constexpr std::uint32_t kAbandoned = UINT32_MAX;

struct Search {
  Rows rows;
  EncodedRows encoded;
  SketchBasis basis;
  const BoundCoeffs* row_coeffs = nullptr;
  Metric metric = Metric::kCosine;
  std::uint32_t k = 0;
  std::uint32_t picks = 0;  // How many of the most promising candidates each round rescores; at least k.
  bool guesses_floors = false;
  bool abandons_overflows = false;  // In place of a rescan.
  bool has_tight_bands = false;     // If so, it needs no rounds to find its floors.
  RowRun range;                     // Scans take whole tiles, so they may nominate rows just outside it.

  std::uint32_t query_count = 0;
  float* queries = nullptr;             // It may be pinned host memory. Null if query_doubles has them.
  std::uint32_t* query_rows = nullptr;  // Likewise. If set, the queries are these rows.
  kernels::ScoreBand* bands = nullptr;  // Likewise. Null if no query has bounds.
  double* query_doubles = nullptr;      // The same values, at the pitch of the rows.
  std::byte* query_codes = nullptr;
  QueryCoeffs* query_coeffs = nullptr;
  QueryState* states = nullptr;

  std::uint32_t candidate_slots = 0;  // For each query. Keys hold bounds on the merit.
  std::uint32_t hit_slots = 0;        // For each query. Keys hold exact scores, oriented.
  Key* candidates = nullptr;
  Key* hits = nullptr;
  Key* results = nullptr;  // For each query, a ListHeader and k keys, best first; 0 for none. Only written.

  Spills spills;
  std::uint32_t* overflow_count = nullptr;
  std::uint32_t* overflowed = nullptr;  // The queries that this round must be rescanned for.
  std::uint32_t rescan_blocks = 0;
  std::uint32_t rescan_parts = 0;  // How many blocks share one query's round. Each adds up to k hits.
  std::uint32_t rescan_slots = 0;  // For each block; at least k + kTileRows.
  Key* rescan_keys = nullptr;

  [[nodiscard]] HRXDB_SHARED bool spills_overflows() const { return abandons_overflows && spills.slots != 0; }
  [[nodiscard]] HRXDB_SHARED bool scans_head() const { return basis.directions != nullptr; }
  [[nodiscard]] std::uint32_t first_tile() const { return range.begin / kTileRows; }
  [[nodiscard]] std::uint32_t end_tile() const { return kernels::ceil_div(range.end, kTileRows); }
  [[nodiscard]] HRXDB_SHARED Key* candidates_of(std::size_t query) const {
    return candidates + query * candidate_slots;
  }
  [[nodiscard]] HRXDB_SHARED Key* hits_of(std::size_t query) const { return hits + query * hit_slots; }
  [[nodiscard]] HRXDB_SHARED double* doubles_of(std::size_t query) const {
    return query_doubles + query * rows.pitch;
  }
  // The floor that a scan compares bounds with. Until there are k hits, it comes from the worst score that
  // the query allows.
  [[nodiscard]] HRXDB_SHARED float floor_of(const QueryState& state) const {
    if (state.survivors == kAbandoned) return kernels::kNotANumber;
    if (metric == Metric::kHamming) {
      const kernels::BitMerit merit{rows.count, rows.dims};
      return state.worst_hit != 0 ? merit.floor(state.worst_hit) : merit.floor(state.band);
    }
    const float worst = state.worst_hit != 0 ? kernels::key_value(state.worst_hit) : state.band.worst;
    return kernels::merit_floor(metric, kernels::oriented(metric, worst), state.squares, state.zoom);
  }
};

// The most blocks that share the counting of votes.
inline constexpr std::uint32_t kVoteParts = 1024;

struct VoteBuffers {
  RowRun rows;
  const std::uint8_t* families = nullptr;  // For each query of the batch.
  Key* voted = nullptr;                    // For each row, a bit for each family.
  unsigned min_votes = 1;
  std::uint32_t* part_counts = nullptr;
  kernels::Votes* winners = nullptr;  // With room for every row. This and the next are only written.
  std::uint32_t* winner_count = nullptr;
};

}  // namespace hrxdb::gpu
