// A device that holds only a sketch of a corpus. It names the rows that may be hits, for the host to score.
#pragma once

#include <span>

#include "backend/engine.h"

namespace hrxdb::backend {

class Nominator {
 public:
  virtual ~Nominator() = default;

  // Lists for each query the batch.k rows with the highest bounds on their merit (kernels/contract/bound.h),
  // with those bounds as scores. Some may lie just outside batch.rows. No other row that could be a hit has a
  // merit above the query's ceiling.
  virtual void nominate(const Batch& batch, HitLists lists, std::span<float> ceilings) = 0;

  [[nodiscard]] virtual Census census() const = 0;
  virtual void report(SearchStats& stats) const = 0;
};

}  // namespace hrxdb::backend
