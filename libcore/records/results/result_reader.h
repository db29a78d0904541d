// Reads search results back, one query at a time, from any format that hrxdb writes or from the HDF5 ground
// truth of ann-benchmarks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hrxdb/types.h"
#include "io/input.h"
#include "records/results/labelled_hits.h"

namespace hrxdb {

// The "part" key of a result line. It describes a search of some of the rows, for a later merge.
struct ResultPart {
  RowRange rows;
  Metric metric = Metric::kCosine;
  std::uint64_t k = 0;
  std::optional<std::uint64_t> run_k;  // The job's k, if `k` is the query's own.
  bool lifts_cap = false;              // See Query::lifts_cap.
  bool self_first = false;
  std::vector<std::uint64_t> scored_places;  // See Query::scored_places.
  std::optional<std::uint64_t> corpus_rows;  // Unset for a shard with a row offset, as are the next three.
  std::string filter;                        // A hash of the excluded rows, if any.
  std::string first_row;                     // A hash of the corpus's first row.
  // A hash of a sample of the corpus's rows.
  std::string corpus;
  std::string tables;  // In the place of those two, a hash of the descriptions of Parquet or Arrow files.
  std::string lists;   // A hash of the query's own lists of rows and ids, if it has any.
  std::string check;   // Differs between runs that had other queries, bounds or columns.
};

// One query's results.
struct ResultList {
  std::uint64_t line = 0;  // Where it starts, counting from 1; 0 in a binary file.
  std::uint64_t query = 0;
  std::optional<std::string> query_id;
  std::string query_fields;  // As JSON.
  std::string error;
  LabelledHits best;
  LabelledHits scored;
  std::optional<ResultPart> part;

  // Resets the list, but keeps the memory of `best` for reuse.
  void clear() {
    best.clear();
    *this = {.best = std::move(best)};
  }
};

class ResultReader {
 public:
  struct Traits {
    std::string name;  // The path, or "stdin".
    // False for a TREC run, which has only ids. If it was written from a corpus without ids, they are row
    // numbers.
    bool has_numbers = true;
    bool lists_empty_queries = true;
    std::optional<std::uint64_t> columns;  // Set only for a matrix.
  };

  explicit ResultReader(Traits traits) : traits_{std::move(traits)} {}
  ResultReader(const ResultReader&) = delete;
  ResultReader& operator=(const ResultReader&) = delete;
  virtual ~ResultReader() = default;

  // Replaces `list` with the next query's, or returns false at the end.
  virtual bool next(ResultList& list) = 0;

  [[nodiscard]] const Traits& traits() const { return traits_; }
  [[nodiscard]] const std::string& name() const { return traits_.name; }
  // For messages: "run.jsonl:17", or "run.npy".
  [[nodiscard]] std::string place(const ResultList& list) const {
    return list.line == 0 ? name() : name() + ":" + std::to_string(list.line);
  }

 private:
  Traits traits_;
};

// Detects the format from the content. `scores` is the optional file that `scores_out` wrote beside a matrix
// of rows.
std::unique_ptr<ResultReader> open_results(std::unique_ptr<Input> input,
                                           std::unique_ptr<Input> scores = nullptr);

}  // namespace hrxdb
