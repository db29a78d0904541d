// Reranks the candidates from a binary index by their exact scores, on the CPU.
//
// An 8-bit sketch gives each candidate a proven upper bound on its score. Candidates are scored in order of
// falling bound until none of the rest can be a hit. So most of their rows are never read, whereas
// search/reranker.h reads them all.
#pragma once

#include <memory>
#include <span>

#include "backend/engine.h"

namespace hrxdb::backend {

class BoundedReranker {
 public:
  // `records` has, for each row of the corpus, a SketchRow followed by the row's code. `records` and `axis`
  // must outlive the reranker.
  static std::unique_ptr<BoundedReranker> make(Source corpus, std::span<const float> axis, RowBlock records,
                                               const DeviceOptions& options);
  virtual ~BoundedReranker() = default;

  // Query q's candidates start at candidates.hits[q * depth], and are overwritten. Returns how many
  // candidates were scored exactly.
  virtual std::uint64_t rerank(const Batch& batch, HitLists candidates, std::uint64_t depth,
                               HitLists lists) = 0;
};

}  // namespace hrxdb::backend
