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
  static RowSet from_bitmap(Bitmap bitmap);

  [[nodiscard]] bool contains(std::uint64_t row) const {
    return bitmap_ && row / 64 < bitmap_->size() && ((*bitmap_)[row / 64] >> (row % 64) & 1) != 0;
  }
  // How many rows it has. They are counted on each call.
  [[nodiscard]] std::uint64_t count() const;
  // The rows of a corpus that are not in the set.
  [[nodiscard]] RowSet complement(std::uint64_t corpus_rows) const;
  // The rows that are in either.
  [[nodiscard]] RowSet operator|(const RowSet& other) const;

  // May be null for an empty set.
  [[nodiscard]] const std::shared_ptr<const Bitmap>& bitmap() const { return bitmap_; }

 private:
  std::shared_ptr<const Bitmap> bitmap_;
};

}  // namespace hrxdb
