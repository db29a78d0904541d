// What one thread does with one tile of packed bits: list its eligible rows, and narrow them down.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/segments.h"
#include "backend/engine.h"
#include "base/aligned_buffer.h"
#include "kernels/contract/bits.h"
#include "kernels/cpu/bit_kernels.h"

namespace hrxdb::backend::cpu {

class alignas(kCacheLineBytes) BitWorker {
 public:
  BitWorker(const kernels::cpu::BitKernels& kernels, const Source& source, std::size_t tile_rows);

  [[nodiscard]] std::size_t bytes() const;

  // Turns to a tile, and to those of its rows that are not excluded.
  void open(const Tile& tile, const RowSet& excluded);
  // Lays those rows side by side, which pays from a few queries up.
  void pack();
  // Those of them at a distance from `least` to `most`, in order. Valid until the next call.
  std::span<const Hit> find(const std::uint64_t* query, std::int32_t least, std::int32_t most);

 private:
  // Rows that are not those of a binary index have just one tier.
  struct Tier {
    RowBlock rows;  // Of the tile.
    std::size_t first_word;
    kernels::Forecast forecast;
  };

  [[nodiscard]] kernels::cpu::BitPanel panel() { return {packed_.data(), row_words_, eligible_}; }
  std::size_t narrow(const std::uint64_t* query, std::int32_t most);
  [[nodiscard]] std::int32_t tiered_distance(const std::uint64_t* query, std::uint32_t row) const;

  const kernels::cpu::BitKernels& kernels_;
  const Source& source_;
  const std::size_t row_words_;
  const std::size_t packed_words_;
  std::vector<Tier> tiers_;

  std::uint64_t first_row_ = 0;
  std::vector<kernels::cpu::ListedRow> eligible_;
  AlignedBuffer<std::uint64_t> packed_;
  bool is_packed_ = false;
  std::vector<kernels::cpu::ListedRow> near_;
  std::vector<Hit> hits_;
};

}  // namespace hrxdb::backend::cpu
