// Rows of the corpus, as queries against it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "jobs/graph/graph.h"
#include "jobs/stage.h"

namespace hrxdb::jobs {

struct RowQueries {
  std::vector<std::uint64_t> rows;
  std::vector<float> values;
  std::vector<QueryRules> rules;  // No row is its own neighbour.

  // Fills in the values and rules of `rows`.
  void gather(const GraphJob& job, Parallel& parallel);
  void erase_if(const std::function<bool(std::uint64_t row)>& unwanted);
  [[nodiscard]] RowQueries only(std::size_t query) const;
  // Searches, and then calls require_answers().
  void search(GraphJob& job, const SearchOptions& options, Results& results) const;
};

// Whether the error that a row got as a query only says that it cannot match, which is legal: it is zero
// under a cosine metric, or bad in a corpus that skips those. Any other bad row throws.
bool cannot_match(const GraphJob& job, std::uint64_t row);

// Throws if one of the rows has any other error, as pairs would be missing. Takes a page too.
void require_answers(const GraphJob& job, std::span<const std::uint64_t> rows, const Results& results);

// Which pairs an index misses depends on where batches end. So with one, they end at the multiples of this
// number, which is the same on every device. 0 for an exact search.
std::uint64_t fixed_batch(const GraphJob& job);

// A range of rows in batches. While the caller searches one, the next is gathered.
class RowBatches {
 public:
  struct Batch {
    RowRange range;
    RowQueries queries;  // The rows of the range that the job does not exclude. There may be none.
  };

  // Unless it is 0, `fixed` overrides every limit.
  RowBatches(GraphJob& job, RowRange rows, std::uint64_t fixed = 0);

  // Null at the end. The batch is valid until the next call. A change of `limit` takes effect a batch late.
  Batch* next(std::size_t limit);

 private:
  void start_gathering(std::size_t limit);

  GraphJob& job_;
  RowRange left_;
  std::uint64_t fixed_;
  std::array<Batch, 2> batches_;
  std::size_t started_ = 0;
  Parallel parallel_;
  Stage gathering_;
};

// Works on each page of a search on another thread, while the search goes on.
class PageStage {
 public:
  // `rows` are the page's own queries.
  using Work = std::function<void(std::span<const std::uint64_t> rows, const Results& page)>;

  // Takes the page, in exchange for one that is done with.
  void start(const RowQueries& queries, Results& page, Work work);
  void wait() { stage_.wait(); }

 private:
  std::vector<std::uint64_t> rows_;
  Results page_;
  Stage stage_;
};

}  // namespace hrxdb::jobs
