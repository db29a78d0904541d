// RowSet, the public set of row numbers. It is an immutable bitmap that copies share.
#include "hrxdb/row_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "base/errors.h"

namespace hrxdb {

RowSet::RowSet(std::span<const std::uint64_t> rows, std::uint64_t corpus_rows) {
  if (rows.empty()) return;
  const std::uint64_t last = std::ranges::max(rows);
  if (last >= corpus_rows) {
    throw data_error(fmt::format("row {} is out of range: the corpus has {} rows", last, corpus_rows));
  }
  Bitmap bitmap(last / 64 + 1);
  for (const std::uint64_t row : rows) bitmap[row / 64] |= std::uint64_t{1} << (row % 64);
  bitmap_ = std::make_shared<const Bitmap>(std::move(bitmap));
}

RowSet RowSet::from_bitmap(Bitmap bitmap) {
  RowSet set;
  if (!bitmap.empty()) set.bitmap_ = std::make_shared<const Bitmap>(std::move(bitmap));
  return set;
}

std::uint64_t RowSet::count() const {
  if (!bitmap_) return 0;
  std::uint64_t rows = 0;
  for (const std::uint64_t word : *bitmap_) rows += std::popcount(word);
  return rows;
}

RowSet RowSet::complement(std::uint64_t corpus_rows) const {
  Bitmap words((corpus_rows + 63) / 64, UINT64_MAX);
  for (std::size_t i = 0; bitmap_ && i < std::min(words.size(), bitmap_->size()); ++i) {
    words[i] = ~(*bitmap_)[i];
  }
  if (corpus_rows % 64 != 0) words.back() &= (std::uint64_t{1} << (corpus_rows % 64)) - 1;
  return from_bitmap(std::move(words));
}

RowSet RowSet::operator|(const RowSet& other) const {
  if (!bitmap_ || !other.bitmap_) return bitmap_ ? *this : other;
  Bitmap words = *bitmap_;
  words.resize(std::max(words.size(), other.bitmap_->size()));
  std::ranges::transform(*other.bitmap_, words, words.begin(), std::bit_or{});
  return from_bitmap(std::move(words));
}

}  // namespace hrxdb
