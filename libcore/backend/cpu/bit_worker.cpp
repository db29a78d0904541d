#include "backend/cpu/bit_worker.h"

#include <algorithm>

namespace hrxdb::backend::cpu {

using kernels::cpu::ListedRow;

BitWorker::BitWorker(const kernels::cpu::BitKernels& kernels, const Source& source, std::size_t tile_rows)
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

std::size_t BitWorker::bytes() const {
  return packed_words_ * sizeof(std::uint64_t) + hits_.size() * (sizeof(Hit) + 2 * sizeof(ListedRow));
}

void BitWorker::open(const Tile& tile, const RowSet& excluded) {
  const auto rows = static_cast<std::uint32_t>(tile.values.rows);
  first_row_ = tile.first_row;
  is_packed_ = false;
  tiers_.front().rows = tile.values;
  for (std::size_t i = 1; i < tiers_.size(); ++i) {
    tiers_[i].rows = source_.later_tiers[i - 1].slice(first_row_, rows);
  }

  // The list of a whole tile serves the next one too.
  if (!excluded.bitmap() && eligible_.size() == rows && eligible_.back().row == rows - 1) return;
  eligible_.resize(rows);
  std::size_t count = 0;
  for (std::uint32_t row = 0; row < rows; ++row) {
    eligible_[count] = {row};
    count += excluded.contains(first_row_ + row) ? 0 : 1;
  }
  eligible_.resize(count);
}

void BitWorker::pack() {
  for (const Tier& tier : tiers_) kernels_.pack(tier.rows, tier.first_word, panel());
  is_packed_ = true;
}

std::span<const Hit> BitWorker::find(const std::uint64_t* query, std::int32_t least, std::int32_t most) {
  if (most < 0) return {};
  const std::size_t near =
      is_packed_ ? kernels_.scan(panel(), query, most, near_.data()) : narrow(query, most);
  std::size_t count = 0;
  for (const ListedRow& listed : std::span{near_}.first(near)) {
    const std::int32_t distance =
        tiers_.size() == 1 ? static_cast<std::int32_t>(listed.differing) : tiered_distance(query, listed.row);
    if (distance >= least && distance <= most) {
      hits_[count++] = {first_row_ + listed.row, static_cast<float>(distance)};
    }
  }
  return {hits_.data(), count};
}

// Each tier reads only the rows that those before it have left.
std::size_t BitWorker::narrow(const std::uint64_t* query, std::int32_t most) {
  std::ranges::copy(eligible_, near_.begin());
  std::size_t count = eligible_.size();
  for (const Tier& tier : tiers_) {
    count = kernels_.narrow(tier.rows, query + tier.first_word, tier.forecast.most_differing(most),
                            {near_.data(), count});
  }
  return count;
}

std::int32_t BitWorker::tiered_distance(const std::uint64_t* query, std::uint32_t row) const {
  ListedRow listed{row};
  std::int32_t distance = 0;
  for (const Tier& tier : tiers_) {
    kernels_.narrow(tier.rows, query + tier.first_word, UINT32_MAX, {&listed, 1});
    distance = std::max(distance, tier.forecast.distance(listed.differing));
  }
  return distance;
}

}  // namespace hrxdb::backend::cpu
