// A corpus against itself: its k-NN graph, close pairs, duplicates and components.
//
// Each job works through consecutive ranges of rows, and the output is the same however they are cut. When
// a call returns, all that it has to write is written, so a job can be saved between calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "hrxdb/searcher.h"
#include "jobs/answer.h"
#include "records/output/graph_writer.h"
#include "records/output/result_writer.h"

namespace hrxdb::jobs {

struct GraphJob {
  Searcher& searcher;
  SearchOptions options;        // An excluded row is neither a hit nor a query.
  bool exclude_own_id = false;  // Rows that share an id are not neighbours.
  unsigned threads = 0;         // For gathering and sorting. 0: as many as the process may use.
  std::function<void(std::size_t rows)> on_progress;  // Called after each batch, on any thread.
  JobSeconds seconds;                                 // Each call adds to it.
};

// Where a row stands in its own list.
enum class Self : std::uint8_t { kExclude, kFirst };

// A whole job, but for finishing the writer. `rows` are those that the checkpoint has left to do.
void write_graph(GraphJob& job, RowRange rows, Checkpoint& checkpoint, Self self, ResultWriter& out);
void write_graph(GraphJob& job, RowRange rows, Checkpoint& checkpoint, GraphWriter& out);

// Writes a list for each of the rows. That of a row which cannot match is empty.
void write_neighbours(GraphJob& job, RowRange rows, Self self, ResultWriter& out);

// Something that the pairs define, on its way to a writer. It is given the rows in order.
class PairGraph {
 public:
  virtual ~PairGraph() = default;

  virtual void search(GraphJob& job, RowRange rows) = 0;

  // Writes what had to wait for the last row. The caller then finishes the writer.
  virtual void finish() {}

  // All that has to be kept, after search(), besides what has been written.
  [[nodiscard]] virtual std::vector<std::uint64_t> state() const { return {}; }
  // For a new graph with the same corpus and options. Throws if the state cannot be one of theirs.
  virtual void restore(std::span<const std::uint64_t> /*state*/) {}
};

// The one whose lines `out` writes. Duplicates and components are of the rows that the options allow as hits,
// and others get no line. So the ranges given to them must cover exactly the corpus's part of options.rows.
std::unique_ptr<PairGraph> make_pair_graph(const Corpus& corpus, const SearchOptions& options,
                                           GraphWriter& out);

// The two that have files of their own.
std::unique_ptr<PairGraph> make_duplicates(const Corpus& corpus, const SearchOptions& options,
                                           GraphWriter& out);
std::unique_ptr<PairGraph> make_components(const Corpus& corpus, const SearchOptions& options,
                                           GraphWriter& out);

}  // namespace hrxdb::jobs
