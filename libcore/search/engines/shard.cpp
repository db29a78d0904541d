#include "search/engines/shard.h"

#include <algorithm>

namespace hrxdb::engines {
namespace {

RowSet slice(const RowSet& set, RowRange rows) {
  if (!set.bitmap()) return {};
  const RowSet::Bitmap& words = *set.bitmap();
  const auto word_at = [&](std::uint64_t index) { return index < words.size() ? words[index] : 0; };
  const std::uint64_t first = rows.begin / 64;
  const std::uint64_t shift = rows.begin % 64;
  RowSet::Bitmap sliced(kernels::ceil_div<std::uint64_t>(rows.size(), 64));
  for (std::size_t i = 0; i < sliced.size(); ++i) {
    sliced[i] = word_at(first + i) >> shift | word_at(first + i + 1) << 1 << (63 - shift);
  }
  return RowSet::from_bitmap(std::move(sliced));
}

}  // namespace

backend::Batch Shard::localise(backend::Batch batch) {
  if (batch.excluded.bitmap() != excluded_.bitmap()) {
    excluded_ = batch.excluded;
    local_excluded_ = slice(excluded_, rows_);
  }
  const RowRange shared = batch.rows & rows_;
  batch.rows =
      shared.empty() ? RowRange{0, 0} : RowRange{shared.begin - rows_.begin, shared.end - rows_.begin};
  batch.excluded = local_excluded_;
  batch.k = std::min(batch.k, rows_.size());
  return batch;
}

}  // namespace hrxdb::engines
