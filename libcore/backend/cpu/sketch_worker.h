// What one thread does with the tiles of a sketch: scan them, and rescore as few candidates as it can.
//
// A candidate whose estimate beats the floor will probably raise it, and is rescored at once. Nearly all
// candidates, though, reach the floor only by their error margin. They are held until the floor is final,
// which rules out most of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/pass.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/selection.h"
#include "backend/segments.h"
#include "base/aligned_buffer.h"

namespace hrxdb::backend::cpu {

class alignas(kCacheLineBytes) SketchWorker {
 public:
  SketchWorker(const Plan& plan, const Segments& segments, Selection& selection);

  static std::size_t bytes(const Plan& plan);

  // The queries have been encoded for the sketch's axis.
  void search(const Tile& tile, const kernels::cpu::SketchView& sketch, const Pass& pass);
  // The same for a tile's worth of rows that lie anywhere, and for only some of the pass's queries. If their
  // sketch has no rows, every row is a candidate.
  void search(std::span<const std::uint32_t> rows, const kernels::cpu::SketchView& sketch,
              std::span<const std::uint32_t> queries, const Pass& pass);
  // Deals with the rows that are still held. It must be called before the queries' codes change.
  void finish(const Pass& pass);

  // What it has counted since the last call.
  PassCounts take_counts();

 private:
  struct Candidate {
    std::uint64_t row;  // In the corpus.
    float bound;
    std::uint32_t query : 31;
    std::uint32_t rescored : 1;  // If set, it is held only to be counted as a survivor.
  };

  void make_coeffs(const Tile& tile, const kernels::cpu::SketchView& sketch, const Pass& pass);
  // row_of() and query_of() give the numbers of the sketch's rows and of the panel's queries.
  template <typename RowOf, typename QueryOf>
  void scan(const kernels::cpu::SketchView& sketch, kernels::cpu::CodePanel panel, const RowOf& row_of,
            const QueryOf& query_of, const Pass& pass);
  [[nodiscard]] float floor(std::size_t query, const Pass& pass) const;
  void hold(const Candidate& candidate, const Pass& pass);
  void drop_losers(const Pass& pass);
  std::size_t bring_likely_survivors_forward(const Pass& pass);
  void release(std::size_t count, const Pass& pass);
  void enqueue(const Candidate& candidate, const Pass& pass);
  void rescore_queue(const Pass& pass);
  void rescore(std::span<const Candidate> candidates, const Pass& pass);
  void score(const Candidate& candidate, const Pass& pass);
  RowBlock fetch(std::uint64_t row);
  [[nodiscard]] bool copies(const RowBlock& row) const { return row.file != nullptr && copies_left_ > 0; }

  const Plan& plan_;
  const Segments& segments_;
  Selection& selection_;

  CoeffArrays coeffs_;
  AlignedBuffer<kernels::cpu::CodeCandidate> candidates_;
  AlignedBuffer<std::int8_t> gathered_codes_{0};
  std::vector<Candidate> held_;
  std::vector<Candidate> queue_;  // Their rows are on the way to the cache.
  std::vector<Hit> hits_;
  // For each query, the rescored rows that the Selection has not yet been told of. Telling it of each one
  // would make the threads fight over its counters.
  std::vector<std::uint8_t> uncharged_;

  std::uint64_t copies_left_;
  AlignedBuffer<float> copied_;
  AlignedBuffer<double> widened_;
  PassCounts counts_;
};

}  // namespace hrxdb::backend::cpu
