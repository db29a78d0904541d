// A set of row numbers.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "hrxdb/export.h"

namespace hrxdb {

// Immutable and cheap to copy. A searcher prepares a set once, however many searches use it.
class HRXDB_API RowSet {
 public:
  // Row r is bit r % 64 of word r / 64. Rows past the last word are not in the set.
  using Bitmap = std::vector<std::uint64_t>;

  RowSet() = default;
  // Any order; repeats are allowed. A row outside [0, corpus_rows) is an error.
  RowSet(std::span<const std::uint64_t> rows, std::uint64_t corpus_rows);
  explicit RowSet(Bitmap bitmap);

  [[nodiscard]] bool contains(std::uint64_t row) const {
    return bitmap_ && row / 64 < bitmap_->size() && ((*bitmap_)[row / 64] >> (row % 64) & 1) != 0;
  }
  // Null for the default, empty set.
  [[nodiscard]] const std::shared_ptr<const Bitmap>& bitmap() const { return bitmap_; }

 private:
  std::shared_ptr<const Bitmap> bitmap_;
};

}  // namespace hrxdb
