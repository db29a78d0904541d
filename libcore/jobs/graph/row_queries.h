// Uses rows of the corpus as queries against it, and pipelines their batches. All graph jobs share this.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "jobs/background_task.h"
#include "jobs/graph/graph.h"

namespace hrxdb::jobs {

// What a search needs of its queries, besides their row numbers.
struct QueryParts {
  bool values = true;
  bool rules = true;
};

struct RowQueries {
  std::vector<std::uint64_t> rows;
  std::vector<float> values;
  std::vector<QueryRules> rules;  // Each row excludes itself.

  // Fills in the values and rules of `rows`.
  void gather(const Job& job, const Parallel& parallel, QueryParts parts = {});
  // A batch of `rows` under the job's metric. It gathers their values, unless the engine takes rows.
  backend::Batch batch_for(const backend::Engine& engine, const Job& job, const Parallel& parallel);
  void erase_if(const std::function<bool(std::uint64_t row)>& unwanted);
  [[nodiscard]] RowQueries only(std::size_t query) const;
  // Searches, and then calls require_answers().
  void search(Job& job, const SearchOptions& options, Results& results) const;
};

// Given a row that failed as a query, returns whether that is harmless because the row cannot match: it is
// zero under a cosine metric, or bad in a corpus with skip_bad. Throws for any other bad row.
bool cannot_match(const Job& job, std::uint64_t row);

// Throws if a row failed as a query and cannot_match() is false, as pairs would then be missing. `results`
// may be one page.
void require_answers(const Job& job, std::span<const std::uint64_t> rows, const Results& results);

// The size of batch to give an engine. Rows that it takes by number need no memory on the host.
std::size_t batch_rows(const Job& job, const backend::Engine& engine, std::uint64_t k);

// The batch size that a job with an index must use, or 0 for an exact search. Which pairs an index misses
// depends on where batches end, so they end at multiples of this number on every device.
std::uint64_t fixed_batch(const Job& job);

// Splits a range of rows into batches. While the caller searches one, a thread gathers the next.
class RowBatches {
 public:
  struct RowBatch {
    RowRange range;
    RowQueries queries;  // The rows of the range that the job does not exclude. There may be none.
  };

  // If `fixed` is not 0, batches end at its multiples and the limit of next() is ignored. The `settled` rows
  // need no search, and are left out of the queries.
  RowBatches(Job& job, RowRange rows, std::uint64_t fixed = 0, RowSet settled = {}, QueryParts parts = {});

  // Null at the end. The batch is valid until the next call. A change of `limit` takes effect a batch late.
  RowBatch* next(std::size_t limit);

 private:
  void start_gathering(std::size_t limit);

  Job& job_;
  RowRange left_;
  std::uint64_t fixed_;
  RowSet settled_;
  QueryParts parts_;
  std::array<RowBatch, 2> batches_;
  std::size_t started_ = 0;
  Parallel parallel_;
  BackgroundTask gathering_;
};

// Works on each page of a search on another thread, while the search goes on.
class PageStage {
 public:
  // `rows` are the page's own queries.
  using Work = std::function<void(std::span<const std::uint64_t> rows, const Results& page)>;

  // Starts `work` on the page. Swaps `page` with an earlier one that is finished, for reuse.
  void start(const RowQueries& queries, Results& page, Work work);
  void wait() { stage_.wait(); }

 private:
  std::vector<std::uint64_t> rows_;
  Results page_;
  BackgroundTask stage_;
};

}  // namespace hrxdb::jobs
