// The kernels for rows of packed bits (bit_kernels.h), written over these traits of an instruction set:
//
//   Words               one register of 64-bit lanes
//   count_ones(v)       each lane's ones, in a form of which kCountsPerTotal can be added up
//   total(counts)       such a sum as a number in each lane
//   any_negative(v)     whether some lane has its top bit set
#pragma once

#include <algorithm>

#include "kernels/cpu/bit_kernels.h"
#include "kernels/cpu/vectors.h"

namespace hrxdb::kernels::cpu {

inline constexpr std::size_t kCountsPerTotal = 31;  // This many counts of up to 8 fit in a byte.
inline constexpr std::size_t kBitGroupVectors = 4;

template <typename Isa>
inline constexpr std::size_t kBitLanes = sizeof(typename Isa::Words) / sizeof(std::uint64_t);
template <typename Isa>
inline constexpr std::size_t kBitGroupRows = kBitGroupVectors * kBitLanes<Isa>;

// `kBytes` is the tier's width, or 0 for any. There is no branch on the outcome, which is often a toss-up.
template <typename Isa, std::size_t kBytes>
HRXDB_KERNEL std::size_t narrow_by(const RowBlock tier, const std::uint64_t* __restrict query,
                                   std::uint32_t limit, std::span<ListedRow> rows) {
  const std::size_t bytes = kBytes != 0 ? kBytes : tier.dims;
  std::size_t kept = 0;
  for (ListedRow listed : rows) {
    const std::byte* row = tier.row(listed.row);
    __builtin_prefetch(row + 2048);
#pragma GCC unroll 8
    for (std::size_t word = 0; word < bytes / 8; ++word) {
      listed.differing += __builtin_popcountll(load<std::uint64_t>(row + 8 * word) ^ query[word]);
    }
    if (bytes % 8 != 0) listed.differing += __builtin_popcountll(tail_word(row, bytes) ^ query[bytes / 8]);
    rows[kept] = listed;
    kept += listed.differing <= limit ? 1 : 0;
  }
  return kept;
}

template <typename Isa>
std::size_t narrow(const RowBlock& tier, const std::uint64_t* query, std::uint32_t limit,
                   std::span<ListedRow> rows) {
  switch (tier.dims) {
    case 8: return narrow_by<Isa, 8>(tier, query, limit, rows);
    case 16: return narrow_by<Isa, 16>(tier, query, limit, rows);
    case 32: return narrow_by<Isa, 32>(tier, query, limit, rows);
    case 48: return narrow_by<Isa, 48>(tier, query, limit, rows);
    default: return narrow_by<Isa, 0>(tier, query, limit, rows);
  }
}

// The last group is padded with copies of the last row.
template <typename Isa>
HRXDB_KERNEL void pack_bits(const RowBlock& tier, std::size_t first_word, const BitPanel& panel) {
  constexpr std::size_t kRows = kBitGroupRows<Isa>;
  const std::size_t bytes = tier.dims;
  for (std::size_t first = 0; first < panel.rows.size(); first += kRows) {
    std::uint64_t* __restrict lines = panel.words + first * panel.row_words + first_word * kRows;
    for (std::size_t i = 0; i < kRows; ++i) {
      const std::byte* row = tier.row(panel.rows[std::min(first + i, panel.rows.size() - 1)].row);
      __builtin_prefetch(row + 2048);
      for (std::size_t word = 0; word < bytes / 8; ++word) {
        lines[word * kRows + i] = load<std::uint64_t>(row + 8 * word);
      }
      if (bytes % 8 != 0) lines[bytes / 8 * kRows + i] = tail_word(row, bytes);
    }
  }
}

// Adds to `sums` the bits in which a group's rows differ from the query.
template <typename Isa, typename Words = typename Isa::Words>
[[gnu::always_inline]] HRXDB_KERNEL inline void add_differing(const std::uint64_t* lines,
                                                              const std::uint64_t* query, std::size_t words,
                                                              Words (&sums)[kBitGroupVectors]) {
  for (std::size_t first = 0; first < words; first += kCountsPerTotal) {
    Words counts[kBitGroupVectors] = {};
    for (std::size_t word = first; word < std::min(words, first + kCountsPerTotal); ++word) {
      for (std::size_t v = 0; v < kBitGroupVectors; ++v, lines += kBitLanes<Isa>) {
        counts[v] += Isa::count_ones(load<Words>(lines) ^ query[word]);
      }
    }
    for (std::size_t v = 0; v < kBitGroupVectors; ++v) sums[v] += Isa::total(counts[v]);
  }
}

template <typename Isa>
HRXDB_KERNEL std::size_t scan_bits(const BitPanel& panel, const std::uint64_t* query, std::uint32_t limit,
                                   ListedRow* __restrict found) {
  using Words = typename Isa::Words;
  constexpr std::size_t kRows = kBitGroupRows<Isa>;
  // Sums that start from here stay negative as long as they are within the limit.
  const std::uint64_t start = ~std::uint64_t{limit};
  std::size_t count = 0;
  for (std::size_t first = 0; first < panel.rows.size(); first += kRows) {
    Words sums[kBitGroupVectors];
    for (Words& sum : sums) sum = Words{} + start;
    add_differing<Isa>(panel.words + first * panel.row_words, query, panel.row_words, sums);
    if (!Isa::any_negative(sums[0] | sums[1] | sums[2] | sums[3])) [[likely]] {
      continue;
    }

    std::uint64_t lanes[kRows];
    for (std::size_t v = 0; v < kBitGroupVectors; ++v) store(sums[v] - start, lanes + v * kBitLanes<Isa>);
    for (std::size_t i = 0; i < std::min(kRows, panel.rows.size() - first); ++i) {
      if (lanes[i] <= limit) {
        found[count++] = {panel.rows[first + i].row, static_cast<std::uint32_t>(lanes[i])};
      }
    }
  }
  return count;
}

template <typename Isa>
constexpr BitKernels make_bit_kernels(std::string_view name) {
  return {name, kBitGroupRows<Isa>, narrow<Isa>, pack_bits<Isa>, scan_bits<Isa>};
}

}  // namespace hrxdb::kernels::cpu
