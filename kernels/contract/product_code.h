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
// The base comes from choosing the lists, and the term is stored. So a query needs one table of its products
// with the codewords, however many lists it probes. Its entries are integers, whose sum has no order.
#pragma once

#include "kernels/contract/key.h"
#include "kernels/contract/portable.h"

namespace hrxdb::kernels {

inline constexpr std::uint32_t kCodewords = 256;

// Codes lie in groups of this many rows. A group has a line for each subspace, with a byte of each row.
inline constexpr std::uint32_t kListGroupRows = 64;

// The first dimension of a subspace. Their lengths differ by 1 at most.
HRXDB_SHARED std::uint32_t subspace_begin(std::uint32_t subspace, std::uint32_t subspaces,
                                          std::uint32_t dims) {
  return static_cast<std::uint32_t>(std::uint64_t{subspace} * dims / subspaces);
}

// One list of one query.
struct alignas(4) Probe {
  std::uint32_t begin = 0;  // Places in the order of the lists.
  std::uint32_t end = 0;
  float base = 0;
};

struct TableScale {
  double factor = 0;  // For the query's values, so that no entry passes kLargestEntry.
  float unit = 0;     // What an entry of 1 adds to an estimate.
};
inline constexpr double kLargestEntry = 32000;

HRXDB_SHARED float scaled_value(float query_value, const TableScale& scale) {
  return static_cast<float>(query_value * scale.factor);
}

// An entry is the sum, in order and without fusing, of a subspace's scaled values times a codeword's. Adding
// this then rounds it to a whole number, which is left in the low 16 bits.
inline constexpr float kEntryRounder = 0x1.8p23F;

// Never NaN, whose bits differ among chips, and never -0.
HRXDB_SHARED float estimate(std::int32_t entries, float unit, float base, float term) {
  const float value = static_cast<float>(entries) * unit + base - term + 0.0F;
  return value > -kLargestFloat ? value : -kLargestFloat;
}

}  // namespace hrxdb::kernels
