// The CPU kernels for rows of packed bits, as one table for each instruction set.
//
// They work on a list of a tile's rows, so rows that a filter or an earlier tier has ruled out cost nothing.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/row_block.h"

namespace hrxdb::kernels::cpu {

struct ListedRow {
  std::uint32_t row = 0;        // In its tile.
  std::uint32_t differing = 0;  // The bits in which it has been found to differ from the query.
};

// The last, partial word of a row of `bytes`, filled up with zeros. Reads nothing outside the row.
inline std::uint64_t tail_word(const std::byte* row, std::size_t bytes) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  if (bytes < sizeof word) {
    for (std::size_t i = 0; i < bytes; ++i) word |= std::to_integer<std::uint64_t>(row[i]) << (8 * i);
    return word;
  }
  std::memcpy(&word, row + bytes - sizeof word, sizeof word);
  return word >> (64 - bytes % sizeof word * 8);
}

// Listed rows side by side, so that one vector holds the same word of several. They come in groups of
// BitKernels::group_rows, and a group has a line for each word.
struct BitPanel {
  std::uint64_t* words = nullptr;
  std::size_t row_words = 0;
  std::span<const ListedRow> rows;
};

// A query is whole words, filled up with zeros.
struct BitKernels {
  std::string_view name;
  std::size_t group_rows;

  // Adds each listed row's differing bits in this tier, and keeps those with at most `limit` in all.
  // Returns their number.
  std::size_t (*narrow)(const RowBlock& tier, const std::uint64_t* query, std::uint32_t limit,
                        std::span<ListedRow> rows);
  // Copies a tier of the panel's rows into it, from word `first_word` on.
  void (*pack)(const RowBlock& tier, std::size_t first_word, const BitPanel& panel);
  // Lists the panel's rows that differ from the query in at most `limit` bits, and returns their number.
  std::size_t (*scan)(const BitPanel& panel, const std::uint64_t* query, std::uint32_t limit,
                      ListedRow* found);
};

// Each is defined only for its own architecture.
extern const BitKernels kAvx512Bits;
extern const BitKernels kAvx2Bits;
extern const BitKernels kNeonBits;
extern const BitKernels kPortableBits;

// The table that goes with one of supported_kernels().
const BitKernels& bit_kernels(std::string_view isa);

}  // namespace hrxdb::kernels::cpu
