// What one thread does with one tile of packed bits: list its eligible rows, and narrow them down.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/engine.h"
#include "backend/segments.h"
#include "base/aligned_buffer.h"
#include "hrxdb/types.h"
#include "kernels/contract/bits.h"
#include "kernels/cpu/bit_kernels.h"

namespace hrxdb::backend::cpu {

using kernels::cpu::ListedRow;

class alignas(kCacheLineBytes) BitWorker {
 public:
  BitWorker(const kernels::cpu::BitKernels& kernels, const Source& source, std::size_t tile_rows)
      : kernels_{kernels},
        source_{source},
        row_words_{kernels::ceil_div(source.dims, 8U)},
        packed_words_{kernels::round_up(tile_rows, kernels.group_rows) * row_words_},
        packed_{packed_words_},
        near_(tile_rows),
        hits_(tile_rows) {
    std::uint32_t seen_bytes = source.segments.front().dims;
    tiers_.push_back({{}, 0, {seen_bytes, source.dims}});
    for (const RowBlock& tier : source.later_tiers) {
      tiers_.push_back({{}, seen_bytes / 8, {seen_bytes + tier.dims, source.dims}});
      seen_bytes += tier.dims;
    }
  }

  [[nodiscard]] std::size_t bytes() const {
    return packed_words_ * sizeof(std::uint64_t) + hits_.size() * (sizeof(Hit) + 2 * sizeof(ListedRow));
  }

  // Starts on a tile, and lists those of its rows that are not excluded.
  void open(const Tile& tile, const RowSet& excluded) {
    const auto rows = static_cast<std::uint32_t>(tile.values.rows);
    first_row_ = tile.first_row;
    is_packed_ = false;
    tiers_.front().rows = tile.values;
    for (std::size_t i = 1; i < tiers_.size(); ++i) {
      tiers_[i].rows = source_.later_tiers[i - 1].slice(first_row_, rows);
    }

    // If the last list had every row of a tile of this size, it can be used again.
    if (!excluded.bitmap() && eligible_.size() == rows && eligible_.back().row == rows - 1) return;
    eligible_.resize(rows);
    std::size_t count = 0;
    for (std::uint32_t row = 0; row < rows; ++row) {
      eligible_[count] = {row};
      count += excluded.contains(first_row_ + row) ? 0 : 1;
    }
    eligible_.resize(count);
  }

  // Packs the listed rows side by side, which pays once a few queries share the work.
  void pack() {
    for (const TileTier& tier : tiers_) kernels_.pack(tier.rows, tier.first_word, panel());
    is_packed_ = true;
  }

  // The listed rows whose distance is from `least` to `most`, in row order. Valid until the next call.
  std::span<const Hit> find(const std::uint64_t* query, std::int32_t least, std::int32_t most) {
    if (most < 0) return {};
    const std::size_t near =
        is_packed_ ? kernels_.scan(panel(), query, most, near_.data()) : narrow(query, most);
    std::size_t count = 0;
    for (const ListedRow& listed : std::span{near_}.first(near)) {
      const std::int32_t distance = tiers_.size() == 1 ? static_cast<std::int32_t>(listed.differing)
                                                       : tiered_distance(query, listed.row);
      if (distance >= least && distance <= most) {
        hits_[count++] = {first_row_ + listed.row, static_cast<float>(distance)};
      }
    }
    return {hits_.data(), count};
  }

 private:
  // Rows that are not those of a binary index have just one tier.
  struct TileTier {
    RowBlock rows;  // Of the tile.
    std::size_t first_word;
    kernels::TierEstimate forecast;
  };

  [[nodiscard]] kernels::cpu::BitPanel panel() { return {packed_.data(), row_words_, eligible_}; }

  // Each tier reads only the rows that those before it have left.
  std::size_t narrow(const std::uint64_t* query, std::int32_t most) {
    std::ranges::copy(eligible_, near_.begin());
    std::size_t count = eligible_.size();
    for (const TileTier& tier : tiers_) {
      count = kernels_.narrow(tier.rows, query + tier.first_word, tier.forecast.most_differing(most),
                              {near_.data(), count});
    }
    return count;
  }

  [[nodiscard]] std::int32_t tiered_distance(const std::uint64_t* query, std::uint32_t row) const {
    ListedRow listed{row};
    std::int32_t distance = 0;
    for (const TileTier& tier : tiers_) {
      kernels_.narrow(tier.rows, query + tier.first_word, UINT32_MAX, {&listed, 1});
      distance = std::max(distance, tier.forecast.distance(listed.differing));
    }
    return distance;
  }

  const kernels::cpu::BitKernels& kernels_;
  const Source& source_;
  const std::size_t row_words_;
  const std::size_t packed_words_;
  std::vector<TileTier> tiers_;

  std::uint64_t first_row_ = 0;
  std::vector<kernels::cpu::ListedRow> eligible_;
  AlignedBuffer<std::uint64_t> packed_;
  bool is_packed_ = false;
  std::vector<kernels::cpu::ListedRow> near_;
  std::vector<Hit> hits_;
};

}  // namespace hrxdb::backend::cpu
