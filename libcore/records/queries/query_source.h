// Where QueryReader gets its queries: from lines and JSON, from names of rows, or from any Reader.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "hrxdb/corpus.h"
#include "io/input.h"
#include "records/queries/queries.h"
#include "records/queries/query_options.h"

namespace hrxdb {

class QuerySource {
 public:
  QuerySource() = default;
  QuerySource(const QuerySource&) = delete;
  QuerySource& operator=(const QuerySource&) = delete;
  virtual ~QuerySource() = default;

  // Adds the next few queries to the list that it was opened with, and returns whether it did. It does
  // not at the end and, with Wait::kNo, when it might have to wait.
  virtual bool read(Wait wait) = 0;

  // Passes over up to `most` queries, if it can without reading them, and returns how many.
  virtual std::uint64_t skip(std::uint64_t /*most*/) { return 0; }

  // How many queries there are in all, where the input says so.
  [[nodiscard]] virtual std::optional<std::uint64_t> stated_count() const { return std::nullopt; }
  // The same from the input's size, where that is known.
  [[nodiscard]] virtual std::optional<std::uint64_t> estimated_count() const = 0;
};

std::unique_ptr<QuerySource> open_query_source(const std::string& path, const QueryOptions& options,
                                               const Corpus& corpus, Queries& queries);

}  // namespace hrxdb
