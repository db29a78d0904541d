// Reads queries in batches, from lines on stdin or from a file in any format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "hrxdb/corpus.h"
#include "records/queries/queries.h"
#include "records/queries/query_options.h"

namespace hrxdb {

// A bad query keeps its place in the batch, with its reason. Only a fault that spoils the rest of the
// input is thrown, and only after the queries before it have been handed over.
class QueryReader {
 public:
  // Opens a named file at once. It touches stdin only when asked for queries.
  QueryReader(const QueryOptions& options, const Corpus& corpus);
  QueryReader(const QueryReader&) = delete;
  QueryReader& operator=(const QueryReader&) = delete;
  ~QueryReader();

  // Each returns from 1 to `limit` queries, which are valid until the next call, or null at the end.
  // This one waits for the first query only, and adds those that have already arrived.
  Queries* next_arrived(std::size_t limit);
  // This one returns fewer than `limit` only at the end, or if their rules list a great many rows.
  Queries* next_batch(std::size_t limit);

  // About how many queries there are in all, for choosing a device and showing progress. Known only
  // for a regular, uncompressed file, which may be stdin.
  [[nodiscard]] std::optional<std::uint64_t> estimated_count();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hrxdb
