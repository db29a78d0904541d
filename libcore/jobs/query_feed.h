// Queries for a batch job, which wants to know their number before it picks a device.
#pragma once

#include <cstddef>
#include <cstdint>

#include "records/queries/query_reader.h"

namespace hrxdb::jobs {

class QueryFeed {
 public:
  QueryFeed(const QueryOptions& options, const Corpus& corpus);

  // About how many queries there are, if the input's size tells; otherwise 0.
  [[nodiscard]] std::uint64_t known_count() { return reader_.estimated_count().value_or(0); }
  // The same, but a stream is judged by reading ahead in it. Call it before next().
  [[nodiscard]] std::uint64_t guess_count();

  // Replaces `batch` with the next 1 to `limit` queries, or returns false at the end.
  bool next(std::size_t limit, Queries& batch);

 private:
  // The first few thousand queries, which next() still gives, or null for none.
  const Queries* peek();
  [[nodiscard]] std::size_t lookahead() const;

  QueryReader reader_;
  std::uint32_t dims_;
  Queries* ahead_ = nullptr;  // What the reader last gave.
  std::size_t taken_ = 0;     // How many of those next() has passed on.
  bool ended_ = false;
};

}  // namespace hrxdb::jobs
