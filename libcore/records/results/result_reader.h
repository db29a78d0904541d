// Reads results back, a query at a time: every form that hrxdb writes, and ann-benchmarks' HDF5 truth.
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

// What a run over some of the rows says of itself.
struct ResultPart {
  RowRange rows;
  Metric metric = Metric::kCosine;
  std::uint64_t k = 0;
  std::optional<std::uint64_t> run_k;  // The command line's, if `k` is the query's own.
  bool lifts_cap = false;              // As in Query.
  bool self_first = false;
  std::vector<std::uint64_t> scored_places;  // As in Query.
  std::optional<std::uint64_t> corpus_rows;  // Unknown to a later shard.
  std::string filter;                        // With those, a hash of the rows that were left out, if any.
  std::string first_row;                     // And hashes of the first row and of a sample of them all.
  std::string corpus;
  std::string lists;  // A hash of the query's own lists of rows and ids, if it has any.
  std::string check;  // Differs between runs that had other queries, bounds or columns.
};

// One query's results.
struct ResultList {
  std::uint64_t line = 0;  // Where it starts, counting from 1; 0 in a binary file.
  std::uint64_t query = 0;
  std::optional<std::string> query_id;
  std::string error;
  LabelledHits best;
  LabelledHits scored;
  std::optional<ResultPart> part;

  // Keeps the memory of the hits.
  void clear() {
    best.clear();
    *this = {.best = std::move(best)};
  }
};

class ResultReader {
 public:
  struct Traits {
    std::string name;  // The path, or "stdin".
    // A TREC run has no numbers, only ids. Those stand for numbers where it was written without ids.
    bool has_numbers = true;
    bool lists_empty_queries = true;
    std::optional<std::uint64_t> columns;  // Of a matrix.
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

// The content tells the format. `scores` may go with a matrix of rows, as `scores_out` writes them.
std::unique_ptr<ResultReader> open_results(std::unique_ptr<Input> input,
                                           std::unique_ptr<Input> scores = nullptr);

}  // namespace hrxdb
