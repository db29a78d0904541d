// The interface through which QueryReader reads one input: lines of numbers or JSON, a list of row ids or
// numbers, or a file in any format that has a Reader.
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

class QueryFields;

class QuerySource {
 public:
  QuerySource() = default;
  QuerySource(const QuerySource&) = delete;
  QuerySource& operator=(const QuerySource&) = delete;
  virtual ~QuerySource() = default;

  // Appends the next few queries to the Queries that the source was opened with. Returns false at the end of
  // the input or, with Wait::kNo, if reading might block.
  virtual bool read(Wait wait) = 0;

  // Passes over up to `most` queries, if it can without reading them, and returns how many.
  virtual std::uint64_t skip(std::uint64_t /*most*/) { return 0; }

  // How many queries there are in all, where the input says so.
  [[nodiscard]] virtual std::optional<std::uint64_t> stated_count() const { return std::nullopt; }
  // An estimate of that count from the input's size, if the size is known.
  [[nodiscard]] virtual std::optional<std::uint64_t> estimated_count() const = 0;
};

std::unique_ptr<QuerySource> open_query_source(const std::string& path, const QueryOptions& options,
                                               const Corpus& corpus, Queries& queries, QueryFields& fields);

}  // namespace hrxdb
