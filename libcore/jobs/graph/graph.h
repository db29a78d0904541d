// The jobs that search a corpus against itself: its k-NN graph, close pairs, duplicates and components.
//
// Each works through consecutive ranges of rows, and its output is the same however they are cut. When it has
// searched a range, it has written all that it can, so the job can be saved between ranges.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jobs/graph/cell_join.h"
#include "jobs/job.h"

namespace hrxdb::jobs {

class GraphBuilder {
 public:
  virtual ~GraphBuilder() = default;

  // Does any work that must precede the first row, once the searcher has started.
  virtual void prepare() {}
  // Takes these rows as queries. A row that the job excludes is neither a query nor a hit.
  virtual void search(RowRange rows) = 0;
  // Writes whatever had to wait for the last row.
  virtual void finish() {}

  // What a checkpoint must hold after search(), besides the output.
  [[nodiscard]] virtual std::vector<std::uint64_t> state() const { return {}; }
  // Throws if the state cannot be one of a job with this corpus and these options.
  virtual void restore(std::span<const std::uint64_t> /*state*/) {}

  [[nodiscard]] RowSet settled() const { return known != nullptr ? known->settled : RowSet{}; }

  // Set before the first search() if the job has been joined by cells.
  const KnownPairs* known = nullptr;
};

// Runs the builder over the rows that the job's checkpoint has left to do, and finishes the job.
SearchStats build_graph(JobKind kind, Job& job, GraphBuilder& builder);

}  // namespace hrxdb::jobs
