// How an IVF-PQ index ranks a row without reading it, with the same bits on every device.
//
// A row stands as its list's centroid c plus a residual r. The dimensions are cut into subspaces, and in each
// a byte names the one of 256 codewords that r is made of there. Every metric ranks c + r as
//
//   estimate = base(q, c) + q·r - term(c, r)
//
//                            base            term
//   l2, l2sq                 -|q - c|² / 2   c·r + |r|² / 2
//   cosine, with |q| = 1     q·c             |c + r|² / 2
//   ip                       q·c             0
//
// The base comes from choosing the lists, and the term is stored. For q·r, the query and the codewords are
// each scaled and rounded to small whole numbers, their *levels*. The product of those is exact in any order,
// so each device gets it in its own way. A CPU makes a table of the query's products with the codewords, and
// adds up a row's entries. A GPU decodes a list's rows, and multiplies them by all the queries that probe it.
#pragma once

#include "kernels/contract/key.h"
#include "kernels/contract/portable.h"

namespace hrxdb::kernels {

inline constexpr std::uint32_t kCodewords = 256;

inline constexpr std::uint32_t kNoList = UINT32_MAX;

// Codes lie in groups of this many rows. A group has a line for each subspace, with a byte of each row.
inline constexpr std::uint32_t kListGroupRows = 64;

// The first dimension of a subspace. Their lengths differ by 1 at most.
HRXDB_SHARED std::uint32_t subspace_begin(std::uint32_t subspace, std::uint32_t subspaces,
                                          std::uint32_t dims) {
  return static_cast<std::uint32_t>(std::uint64_t{subspace} * dims / subspaces);
}

// No level is larger, so a level fits 8 bits and the product of one subspace 16.
inline double largest_level(std::uint32_t subspaces, std::uint32_t dims) {
  return std::fmin(std::floor(std::sqrt(32767.0 / ceil_div(dims, subspaces))), 127);
}

HRXDB_SHARED float level_of(float value, double factor) {
  return static_cast<float>(std::rint(value * factor));
}

// Estimates are in the units of a product of levels, which differ from query to query.
struct QueryScale {
  double factor = 0;  // For level_of().
  float weight = 0;   // Turns a term into those units.
};

// One list of one query.
struct alignas(4) Probe {
  std::uint32_t list = kNoList;
  float base = 0;  // In the query's units.
};

// A row is no candidate if this is NaN or -infinity.
HRXDB_SHARED float estimate(std::int32_t product, float weight, float base, float term) {
  return static_cast<float>(product) + -term * weight + base;
}

}  // namespace hrxdb::kernels
