// Maps a row number in the corpus to its place in one of the segments (files or blocks of memory).
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/row_block.h"
#include "kernels/cpu/codes.h"

namespace hrxdb::backend {

// Consecutive rows within one segment.
struct Tile {
  RowBlock values;
  std::uint64_t first_row = 0;  // In the corpus.
  std::size_t segment = 0;
  std::uint64_t offset = 0;  // Where the first row is in its segment.
};

class Segments {
 public:
  explicit Segments(std::span<const RowBlock> blocks) : blocks_{blocks} {
    std::uint64_t row = 0;
    for (const RowBlock& block : blocks) {
      first_rows_.push_back(std::exchange(row, row + block.rows));
      bytes_ += block.rows * block.row_bytes();
    }
  }

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  // Returns up to `rows` rows from `first_row` on, stopping at the end of the segment. Throws if their
  // checksum is wrong.
  [[nodiscard]] Tile tile_at(std::uint64_t first_row, std::uint64_t rows) const {
    const Tile tile = locate(first_row, rows);
    tile.values.check();
    return tile;
  }

  // Like tile_at(), but verifies no checksum. For callers that do not read the values.
  [[nodiscard]] Tile locate(std::uint64_t first_row, std::uint64_t rows) const {
    const std::size_t index = std::ranges::upper_bound(first_rows_, first_row) - first_rows_.begin() - 1;
    const std::uint64_t offset = first_row - first_rows_[index];
    return {blocks_[index].slice(offset, std::min(rows, blocks_[index].rows - offset)), first_row, index,
            offset};
  }

  // Sketch codes are stored in groups of kCodeGroupRows rows. Returns the first row of the group with `row`.
  [[nodiscard]] std::uint64_t group_of(std::uint64_t row) const {
    return row - locate(row, 1).offset % kernels::cpu::kCodeGroupRows;
  }

  // The first row from `row` on that starts a group of codes, or else the end of the corpus.
  [[nodiscard]] std::uint64_t next_group(std::uint64_t row) const {
    constexpr std::uint64_t kGroup = kernels::cpu::kCodeGroupRows;
    const Tile rest = locate(row, kGroup);
    return row + std::min(rest.values.rows, kernels::round_up(rest.offset, kGroup) - rest.offset);
  }

 private:
  std::span<const RowBlock> blocks_;
  std::vector<std::uint64_t> first_rows_;
  std::uint64_t bytes_ = 0;
};

}  // namespace hrxdb::backend
