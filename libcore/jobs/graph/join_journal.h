// Saves which members a join by cells is done with, and the pairs that it has found, so that it can resume.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "backend/journal.h"
#include "base/stopwatch.h"
#include "jobs/graph/pair_store.h"

namespace hrxdb::jobs {

class JoinJournal {
 public:
  // Adds the pairs that an earlier run saved to `pairs`. `identify` returns a digest of the cells and of the
  // order of their members, in which ranges are counted. Without a journal nothing is saved.
  JoinJournal(Journal* journal, const std::function<std::uint64_t()>& identify, PairStore& pairs);

  // What an earlier run has left of these ranges. None of the results is empty.
  [[nodiscard]] std::vector<RowRange> without_done(std::vector<RowRange> ranges) const;
  // Saves, if it is time to. All the pairs of these members must be in the store.
  void add_done(RowRange members);

 private:
  void restore();
  [[nodiscard]] std::uint64_t key_of(std::uint64_t entry) const;

  Journal* const journal_;
  const std::uint64_t digest_;
  PairStore& pairs_;
  std::vector<RowRange> done_;
  std::uint64_t pair_entries_ = 0;
  Stopwatch since_save_;
};

}  // namespace hrxdb::jobs
