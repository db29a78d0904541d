// Where queries come from, and how their own rules are read.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "formats/reader.h"
#include "hrxdb/corpus.h"
#include "hrxdb/types.h"

namespace hrxdb {

// What a line of the input holds: a vector, or the number or id of a corpus row to search with.
enum class QueriesBy : std::uint8_t { kVector, kRow, kId };

struct QueryOptions {
  std::string path = "-";  // "-" is stdin, and a directory stands for its vector files.
  ReadOptions read;        // ids_path names the queries; dims and skip_bad do not apply.
  std::shared_ptr<const MappedFile>
      kept;  // If set, a copy of the stream at `path`, so that it can be read twice.
  QueriesBy by = QueriesBy::kVector;
  RowRange numbers;  // Only these queries are handed over. They keep their numbers.

  // Set if the corpus is one shard of many: what queries call its row 0. They may name other shards' rows.
  std::optional<std::uint64_t> row_offset;
  bool exclude_own_id = false;
  bool ignore_rules = false;  // Keys and columns such as "k" are then only data.
  FileFacts corpus_facts;     // A table of queries is read to agree with these.
  // Whether the queries vote. They then have no rules but their bounds, and leave out no row.
  bool are_anchors = false;
  // Set if the user gave no k: a query with no k, and a bound on this metric's worse side, gets all its hits.
  std::optional<Metric> uncapped_metric;
};

}  // namespace hrxdb
