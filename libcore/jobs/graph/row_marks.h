// A growing set of rows that a graph job excludes from its searches.
#pragma once

#include <cstdint>
#include <optional>

#include "hrxdb/row_set.h"
#include "hrxdb/types.h"

namespace hrxdb::jobs {

class RowMarks {
 public:
  RowMarks(const RowSet& first, std::uint64_t corpus_rows) {
    if (first.bitmap()) words_ = *first.bitmap();
    words_.resize((corpus_rows + 63) / 64);
  }

  [[nodiscard]] bool contains(std::uint64_t row) const { return (words_[row / 64] >> (row % 64) & 1) != 0; }
  // Returns whether the row is new.
  bool insert(std::uint64_t row) {
    if (contains(row)) return false;
    words_[row / 64] |= std::uint64_t{1} << (row % 64);
    snapshot_.reset();
    return true;
  }

  // The range without the marked rows at its ends.
  [[nodiscard]] RowRange trim(RowRange rows) const {
    const auto step = [this](std::uint64_t row) { return words_[row / 64] == UINT64_MAX ? 64U : 1U; };
    while (!rows.empty() && contains(rows.begin)) rows.begin += rows.begin % 64 == 0 ? step(rows.begin) : 1;
    while (!rows.empty() && contains(rows.end - 1)) rows.end -= rows.end % 64 == 0 ? step(rows.end - 1) : 1;
    return rows;
  }

  [[nodiscard]] const RowSet::Bitmap& words() const { return words_; }
  // The rows as a RowSet. It is the same object until a row is inserted, so that a searcher can cache its
  // work on it.
  const RowSet& snapshot() { return snapshot_ ? *snapshot_ : snapshot_.emplace(RowSet::from_bitmap(words_)); }

 private:
  RowSet::Bitmap words_;
  std::optional<RowSet> snapshot_;
};

}  // namespace hrxdb::jobs
