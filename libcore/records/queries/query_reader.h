// Reads queries in batches, from lines on standard input, from files in any format or from memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/id_file.h"
#include "records/queries/margins.h"
#include "records/queries/query_fields.h"
#include "records/queries/query_source.h"

namespace hrxdb {

// A bad query keeps its place in the batch, with its error. Only an error that makes the rest of the input
// unreadable is thrown, and only after the queries before it have been returned.
class QueryReader {
 public:
  // Opens a named file at once, but touches standard input only when it is asked for queries.
  QueryReader(const QueryOptions& options, Corpus corpus);

  // Returns from 1 to `limit` queries, or null at the end. The caller may modify them until the next call.
  // With Wait::kYes it fills the batch, unless the queries' rules list a great many rows. With Wait::kNo it
  // waits only for the first query, and adds those that have already arrived.
  Queries* next(std::size_t limit, Wait wait_for_more = Wait::kYes);

  // About how many queries there are, or 0 if only reading them would tell, as with a pipe or a compressed
  // file.
  [[nodiscard]] std::uint64_t estimated_count();
  // Like estimated_count(), but reads ahead in a pipe or compressed file to make a guess. Call it before
  // next().
  [[nodiscard]] std::uint64_t guess_count();

 private:
  QuerySource& source();
  [[nodiscard]] std::uint64_t count_queries() const;
  bool read(Wait wait);
  bool refill(Wait wait);
  void skip_to(std::uint64_t number);
  void take(std::size_t count);
  [[nodiscard]] std::uint64_t digest_of(std::size_t index) const;
  void exclude_own_id(std::size_t index);

  QueryOptions options_;
  Corpus corpus_;
  std::string name_;
  std::vector<std::string> paths_;
  std::size_t current_ = 0;
  std::optional<IdFile> ids_;
  QueryFields fields_;
  std::optional<MarginRule> margin_;
  Queries pending_;  // Read, but not yet in a batch. One input record may hold several batches.
  std::size_t taken_ = 0;
  std::unique_ptr<QuerySource> source_;
  std::exception_ptr failure_;
  Queries batch_;
  std::uint64_t number_ = 0;  // The number of the next query to be taken.
  std::size_t listed_rows_ = 0;
};

}  // namespace hrxdb
