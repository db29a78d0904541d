// The ranks of an MPI job as one searcher.
//
// They form a binomial tree. Each rank's engine is made of its own device and of a stand-in for each child,
// as if those were more devices, so batches spread and lists merge in log2(ranks) steps. Rules, errors and
// output are all rank 0's, and so are those of a plain run.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/ranks.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"
#include "search/placement.h"

namespace hrxdb::ranks {

// What each rank takes a share of.
enum class Split : std::uint8_t { kRows, kQueries };

class Tree {
 public:
  // Joins the job, which a process can do only once. Throws a device error if MPI cannot be loaded.
  Tree();

  [[nodiscard]] unsigned rank() const { return ranks_.in_job().rank; }

  // For rank 0, at most once. Like Searcher's constructor, it loads only these rows.
  Searcher make_searcher(const Corpus& corpus, RowRange rows, Split split, const DeviceOptions& options);
  // For the other ranks. Opens the files that rank 0 names, and returns when that has called finish().
  void serve(ReadOptions read, DeviceOptions options);

  // Every rank calls one of them last.
  void finish();
  void abort(int status) { ranks_.abort(status); }

 private:
  // A child and the ranks below it, which are the next ones.
  struct Branch {
    unsigned first = 0;
    unsigned count = 0;
  };

  [[nodiscard]] std::vector<Branch> branches() const;
  // The engine numbers the rows from 0.
  Placement spread(const Corpus& corpus, RowRange rows, Split split, const DeviceOptions& options);

  backend::Ranks& ranks_;
};

}  // namespace hrxdb::ranks
