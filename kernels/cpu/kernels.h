// The CPU kernels, as one table for each instruction set.
//
// Each kernel is written once, over a few traits (see vectors.h). avx2.cpp and its siblings supply the
// traits and fill in a table, and the back end picks a table at run time.
//
// Highway would supply such traits, but loading Debian's libhwy 1.0.3 takes 5 ms of the 10 that a whole
// small search may take.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/row_block.h"
#include "kernels/contract/bound.h"
#include "kernels/cpu/codes.h"
#include "kernels/cpu/query_code.h"

namespace hrxdb::kernels::cpu {

// Kernels work in whole vectors, so they may touch this many entries past the rows of a tile.
inline constexpr std::size_t kSpareRows = 16;

// The length of a query or a widened row with its padding of zeros.
constexpr std::size_t padded_dims(std::uint32_t dims) { return round_up<std::size_t>(dims, kPartialSums); }

// How far an FP32 sum of `dims` products can be off, in any order and with or without fused
// multiply-adds, as a share of the sum of their magnitudes. A term is rounded at most dims + 2 times
// (the query's value, the product, each addition), and compounding adds under 1% at kMaxDims.
constexpr float sum_error(std::uint32_t dims) { return static_cast<float>(dims + 2) * 1.01F * 0x1p-24F; }

// What a scan promises for an ordinary row: |dot * unit_for(norm) - u·x| <= dot_error * |x|, and a Σx² that
// is off by at most squares_error of itself. `norm` is the root of that sum.
struct Precision {
  float unit = 0;
  float unit_per_norm = 0;
  float dot_error = 0;
  float squares_error = 0;

  [[nodiscard]] float unit_for(float norm) const { return unit + unit_per_norm * norm; }

  // A norm is off by half as much as its square.
  [[nodiscard]] BoundCoeffs coeffs(Metric metric, float squares) const {
    const float norm = std::sqrt(squares);
    return row_coeffs(metric, norm, unit_for(norm), dot_error + squares_error, 2 * squares_error);
  }
};

constexpr Precision rows_precision(std::uint32_t dims) {
  return {.unit = 1, .dot_error = sum_error(dims), .squares_error = sum_error(dims)};
}

// A row is *ordinary* if its FP32 sums are safe from overflow and from any underflow that matters. A row
// whose Σx² is NaN is not.
inline bool is_ordinary(float squares) {
  return squares > 4 * kTinyNorm * kTinyNorm && squares < kHugeNorm * kHugeNorm / 4;
}

// Asks for the start of a row that will soon be read. The hardware follows a longer one by itself.
// The request is for the second-level cache, which can have three times as many lines on the way.
// Unless it is inlined first, GCC takes it for a function without effect and drops the call.
[[gnu::always_inline]] inline void prefetch_row(const RowBlock& block, std::uint64_t index) {
  const std::size_t bytes = std::min<std::size_t>(block.row_bytes() + 63, 2048);
  for (std::size_t at = 0; at < bytes; at += 64) __builtin_prefetch(block.row(index) + at, 0, 2);
}

// The BoundCoeffs of a tile, with an array for each field.
struct TileCoeffs {
  float* scale = nullptr;
  float* slack = nullptr;
  float* bias = nullptr;
  float* along = nullptr;

  [[nodiscard]] BoundCoeffs get(std::size_t row) const {
    return {scale[row], slack[row], bias[row], along[row]};
  }
  void set(std::size_t row, const BoundCoeffs& coeffs) const {
    scale[row] = coeffs.scale;
    slack[row] = coeffs.slack;
    bias[row] = coeffs.bias;
    along[row] = coeffs.along;
  }
};

// One or two values of a packed row or query.
using Word = std::uint32_t;

// Packed queries side by side, so that one vector holds the same word of several.
// Each array has Kernels::panel_queries columns, of which the first `count` matter.
struct QueryPanel {
  const Word* words = nullptr;  // A line for each word of a query.
  const float* weights = nullptr;
  const float* floors = nullptr;
  std::size_t count = 0;
};

// For each query of a panel, the rows of a tile that could not be ruled out. There is room for them all.
struct PanelCandidates {
  std::uint32_t* rows = nullptr;  // Query q's start at rows[q * stride].
  std::uint32_t* counts = nullptr;
  std::size_t stride = 0;
  // A listed row's sum with query q is at dots[row * panel_queries + q]. There is room for whole groups of
  // rows.
  float* dots = nullptr;
};

// For each document of a tile, and each query vector of a panel, the highest bound so far.
struct PanelMaxima {
  const std::uint32_t* owners = nullptr;  // For each row, its document.
  float* values = nullptr;                // Document d's start at values[d * stride].
  std::size_t stride = 0;
};

// The axis and the signs with which a sketch splits and rotates a vector. Both are padded to `length`.
struct Frame {
  const double* axis = nullptr;
  const double* signs = nullptr;  // Times rotation_scale().
  std::uint32_t length = 0;
};

// What is left of a unit vector without its part along the axis, rotated.
struct Rotated {
  const float* rest = nullptr;
  float* spare = nullptr;  // Room for as many values.
  std::uint32_t length = 0;
  float largest = 0;
  float squares = 0;
};

// The arguments of project().
struct Projection {
  const float* vectors = nullptr;  // vector_count x dims.
  std::size_t vector_count = 0;
  const float* directions = nullptr;  // In panels; see contract/head.h.
  std::size_t direction_count = 0;    // A whole number of panels.
  std::size_t dims = 0;
  float* products = nullptr;  // vector_count x direction_count.
};

// What is kept beside a query's code.
struct CodedQuery {
  float zoom = 1;
  float weight = 0;  // This and `along` are already multiplied by `zoom`.
  float along = 0;
  // What a scan's sums exceed c·g by, as stored codes have an offset and short sums have a start.
  std::int32_t excess = 0;
};

// Queries for scan_codes. Their codes are Kernels::query_bytes() apart.
struct CodePanel {
  const std::int8_t* codes = nullptr;  // If there are several, with room for Kernels::code_panel_queries.
  const CodedQuery* queries = nullptr;
  const float* floors = nullptr;  // Already multiplied by each query's zoom.
  std::size_t count = 0;
};

// A row of a tile that a query of a CodePanel could not rule out.
struct CodeCandidate {
  std::uint32_t row;
  std::uint32_t query;
  float bound;  // On zoom * merit.
};

// scan_codes reads the coefficients of a multiple of this many rows, so their arrays must be padded.
inline constexpr std::size_t kCodeBlockRows = 64;
inline constexpr std::size_t kMostCodePanelQueries = 32;

// The kernels for one width of code.
struct CodeKernels {
  // Writes the nearest levels to the rotated vector times `to_steps`, a signed byte for each.
  CodeSquares (*write_code)(const Rotated& vector, float to_steps, std::int8_t* code);
  // Returns the number of candidates. There is room for every row with every query.
  std::size_t (*scan_codes)(const SketchView& tile, const TileCoeffs& coeffs, const CodePanel& panel,
                            CodeCandidate* candidates);
};

// Round figures for one core, in multiply-adds a second. They only decide which scan is used.
struct Rates {
  double rows = 0;
  double panel = 0;
  double codes = 0;
  double nibbles = codes;  // For 4-bit codes.
};

// A row's dot product with a query, and its Σx², both accurate to rows_precision().
struct DotEstimate {
  float dot = 0;
  float squares = 0;
};

// The kernels that read stored rows, for one type of value.
struct RowKernels {
  // Writes each row's Σx², and dots[q * stride + row] for each of `count` padded unit queries.
  void (*scan_rows)(const RowBlock& tile, const float* queries, std::size_t count, float* squares,
                    float* dots, std::size_t stride);
  // Writes each row's Σx², and the rows in the layout of scan_panel: whole groups of packed rows.
  void (*pack_rows)(const RowBlock& tile, float* squares, Word* packed);
  // scan_rows for the first row alone, which reads nothing past it.
  DotEstimate (*estimate_row)(const RowBlock& tile, const float* query);
  // Writes one row with its padding.
  void (*widen_row)(const RowBlock& tile, std::size_t row, double* values);
  // Makes the loads of scan_rows and nothing else. The result only keeps them from being optimised away.
  float (*read_control)(const RowBlock& tile);
};

struct Kernels {
  std::string_view name;
  std::size_t panel_queries;
  std::size_t group_rows;  // How many rows scan_panel takes at a time.
  std::size_t values_per_word;
  std::size_t code_panel_queries;  // How many queries scan_codes should be given at a time.
  bool has_short_sums;             // Whether it adds the products of bytes in 16 bits; see query_code.h.
  Rates rates;
  std::array<RowKernels, 6> by_dtype;  // None for FP64.
  PerEncoding<CodeKernels> by_sketch;

  // Writes the coefficients of the rows that are is_ordinary(), and returns whether all rows are.
  bool (*make_coeffs)(Metric metric, Precision precision, const float* squares, std::size_t rows,
                      TileCoeffs coeffs);
  // Lists the rows whose bound is not under the floor, and returns their number.
  std::uint32_t (*nominate)(const float* dots, TileCoeffs coeffs, std::size_t rows, float weight, float floor,
                            std::uint32_t* candidates);

  // Writes a padded unit query to its column of a panel.
  void (*pack_query)(const float* unit_query, std::uint32_t dims, Word* column);
  Precision (*panel_precision)(std::uint32_t dims);
  // Does the work of scan_rows and nominate for a whole panel.
  void (*scan_panel)(const Word* packed, TileCoeffs coeffs, std::size_t rows, std::uint32_t dims,
                     const QueryPanel& panel, PanelCandidates candidates);
  // Raises the maxima to the bounds of packed rows, which must be whole groups. It uses only the panel's
  // words and count, and the coefficients' scale and slack.
  void (*scan_maxima)(const Word* packed, TileCoeffs coeffs, std::size_t rows, std::uint32_t dims,
                      const QueryPanel& panel, PanelMaxima maxima);

  // Rotates values * shrink - along * axis, in a scratch of twice the frame's length.
  Rotated (*rotate)(const double* values, double shrink, double along, const Frame& frame, float* scratch);
  void (*project)(const Projection& job);
  // Writes the coefficients of every row, and returns whether none is bad or zero.
  bool (*make_sketch_coeffs)(Metric metric, const SketchView& tile, TileCoeffs coeffs);

  // Σab and Σ(a - b)² of two padded vectors, with the same bits as exact_sums().
  double (*exact_dot)(const double* a, const double* b, std::uint32_t dims);
  double (*exact_distance)(const double* a, const double* b, std::uint32_t dims);

  // The score of two padded vectors. Only the cosine metrics need the row's Σx².
  [[nodiscard]] float exact_score(Metric metric, const double* query, double query_squares, const double* row,
                                  double row_squares, std::uint32_t dims) const {
    const auto pair_sum = is_euclidean(metric) ? exact_distance : exact_dot;
    return finish_score(metric, {pair_sum(query, row, dims), row_squares}, query_squares);
  }

  // The room for a packed row or query.
  [[nodiscard]] std::size_t packed_words(std::uint32_t dims) const {
    return padded_dims(dims) / values_per_word;
  }
  [[nodiscard]] bool takes_run_starts(Encoding sketch) const {
    return has_short_sums && info(sketch).bits == 8;
  }
  // The room for a query's code.
  [[nodiscard]] std::size_t query_bytes(Encoding sketch, std::uint32_t dims) const {
    return takes_run_starts(sketch) ? with_run_starts(code_length(sketch, dims)) : code_length(sketch, dims);
  }
  [[nodiscard]] const CodeKernels& for_sketch(Encoding sketch) const {
    return by_sketch[info(sketch).code()];
  }
  [[nodiscard]] const RowKernels& for_rows(const RowBlock& rows) const {
    return by_dtype[static_cast<std::size_t>(rows.dtype)];
  }
};

// Each table is defined only in a build for its own architecture.
extern const Kernels kAmx;
extern const Kernels kAvx512;
extern const Kernels kAvx2;
extern const Kernels kNeonMatrix;
extern const Kernels kNeonDot;
extern const Kernels kNeon;
extern const Kernels kPortable;

// The tables that this CPU can run, fastest first.
const std::vector<const Kernels*>& supported_kernels();

// Scans a small tile of extreme codes with each of the table's scan_codes, and compares every product with
// plain arithmetic. Tables for instructions that few machines have run are used only if they pass.
bool multiplies_codes_rightly(const Kernels& table);

}  // namespace hrxdb::kernels::cpu
