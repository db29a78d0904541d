// The best hits of each query so far, as the parts of a corpus come in, in any order.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backend/engine.h"

namespace hrxdb::engines {

class BestLists {
 public:
  // Empties the lists.
  BestLists(const backend::Batch& batch, backend::HitLists lists);

  // `hits` are best first, and of rows not seen before.
  void merge(std::size_t query, std::span<const Hit> hits);

  [[nodiscard]] bool has_hits() const { return has_hits_; }
  // Each query's own bounds, narrowed to the scores that could still enter its list.
  [[nodiscard]] const std::vector<ScoreBounds>& bounds() const { return bounds_; }

 private:
  Metric metric_;
  std::uint64_t k_;
  backend::HitLists lists_;
  std::vector<ScoreBounds> bounds_;
  bool has_hits_ = false;
};

}  // namespace hrxdb::engines
