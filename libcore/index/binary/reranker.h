// The last two steps of the cascade: the 8-bit sketch bounds each candidate's score, and only those that can
// still be hits get the exact one. The bound is proven, so the hits are the best of all the candidates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/plan.h"
#include "backend/cpu/prepared_queries.h"
#include "backend/cpu/segments.h"
#include "backend/cpu/selection.h"
#include "base/thread_pool.h"
#include "index/binary/sections.h"

namespace hrxdb::index::binary {

class Reranker {
 public:
  // The sections must outlive it.
  Reranker(const Sections& sections, const Corpus& corpus, const DeviceOptions& options, Parallel& parallel);

  // Query q's candidates start at candidates.hits[q * depth]. They are overwritten.
  void rerank(const backend::Batch& batch, backend::HitLists candidates, std::uint64_t depth,
              backend::HitLists lists);

  [[nodiscard]] std::uint64_t rows_rescored() const;

 private:
  struct alignas(kCacheLineBytes) Scratch {
    std::vector<double> widened;
    std::uint64_t rows_rescored = 0;
  };

  // Replaces each score by a bound on the row's merit.
  void bound(Metric metric, std::size_t query, std::span<Hit> candidates) const;
  void select(Metric metric, std::size_t query, std::span<Hit> bounded, Scratch& scratch);

  const Sections& sections_;
  const Corpus corpus_;
  const std::vector<RowBlock> blocks_;
  const backend::cpu::Segments segments_{blocks_};
  const backend::cpu::Plan plan_;
  Parallel& parallel_;
  backend::cpu::PreparedQueries queries_{plan_};
  backend::cpu::Selection selection_;
  std::vector<Scratch> scratch_{parallel_.size()};
};

}  // namespace hrxdb::index::binary
