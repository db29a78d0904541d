// How far a search has come through the windows of a corpus. It is kept in the batch's journal, so that a job
// that is stopped in the middle of a long pass goes on from there.
#pragma once

#include <cstdint>

#include "backend/engine.h"
#include "base/stopwatch.h"
#include "search/engines/best_lists.h"

namespace hrxdb::engines {

class Headway {
 public:
  // Puts what an earlier run found into `best`, which is empty and works on `lists`.
  Headway(const backend::Batch& batch, const backend::Source& source, std::uint64_t window_rows,
          backend::HitLists lists, BestLists& best);

  // The rows that have yet to be searched.
  [[nodiscard]] RowRange left() const { return left_; }
  // Of the windows that have been searched.
  [[nodiscard]] const backend::Census& census() const { return census_; }

  // The lists now have the hits of a window at either end of left().
  void advance(RowRange window, const backend::Census& census);

 private:
  void save();

  const backend::Batch& batch_;
  backend::HitLists lists_;
  std::uint64_t key_;
  RowRange left_;
  backend::Census census_;
  Stopwatch since_save_;
  bool has_entry_ = false;
};

}  // namespace hrxdb::engines
