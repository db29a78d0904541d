// Makes the ranks of an MPI job act as one Searcher.
//
// The ranks form a binomial tree. Each rank's engine combines its own device with a remote engine for each
// child, as if those were more devices, so batches spread and hits merge in log2(ranks) steps. Rank 0 alone
// applies per-query rules, reports errors and writes output, so these are the same as without MPI.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backend/ranks.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"
#include "search/placement.h"

namespace hrxdb::ranks {

// Whether the ranks divide the rows or the queries among themselves.
enum class Split : std::uint8_t { kRows, kQueries };

// An index for every rank to search through, with the settings of Effort. No path means an exact search.
struct RankIndex {
  std::string path;
  std::uint32_t probes = 0;
  std::uint64_t rerank = 0;
};
// Indexes belong to a higher layer, which supplies this.
using IndexPlacer = Placement (*)(const Corpus& corpus, const RankIndex& index, const DeviceOptions& options);

class Tree {
 public:
  // Joins the job, which a process can do only once. Throws a device error if MPI cannot be loaded.
  explicit Tree(IndexPlacer place_index);

  [[nodiscard]] unsigned rank() const { return ranks_.in_job().rank; }

  // For rank 0, at most once. Like Searcher's constructor, it loads only these rows. With an index, they
  // must be all rows, and the ranks must divide the queries.
  Searcher make_searcher(const Corpus& corpus, RowRange rows, Split split, const DeviceOptions& options,
                         RankIndex index = {});
  // For rank 0, before any make_searcher(). Returns a worker on each rank, which talks to rank 0 directly.
  std::vector<std::unique_ptr<CellWorker>> make_cell_workers(const Corpus& corpus,
                                                             const backend::JoinRule& rule,
                                                             const DeviceOptions& options);
  // For the other ranks. Opens the files that rank 0 names, and answers requests until rank 0 calls finish().
  void serve(ReadOptions read, DeviceOptions options);

  // Every rank must call finish() or abort() last.
  void finish();
  void abort(int status) { ranks_.abort(status); }

 private:
  // A subtree: the child rank `first` and its descendants, which have the next rank numbers.
  struct Branch {
    unsigned first = 0;
    unsigned count = 0;
  };

  [[nodiscard]] std::vector<Branch> branches() const;
  // Has the children make their cell workers, and then makes this rank's.
  std::unique_ptr<CellWorker> spread_join(const Corpus& corpus, const backend::JoinRule& rule,
                                          DeviceOptions options);
  // Divides the work between this rank and its children. The returned engine numbers `rows` from 0.
  Placement spread(const Corpus& corpus, RowRange rows, Split split, const DeviceOptions& options);

  backend::Ranks& ranks_;
  IndexPlacer place_index_;
  RankIndex index_;
};

}  // namespace hrxdb::ranks
