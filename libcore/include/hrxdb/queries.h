// Where a job gets its queries: from a file or pipe, or from memory.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/read_options.h"
#include "hrxdb/rules.h"

namespace hrxdb {

// What each line of the input holds: a vector, or the number or id of a corpus row to search with.
enum class QueriesBy : std::uint8_t { kVector, kRow, kId };

struct QueryInput {
  std::string path = "-";  // A file in any format, or a directory of them. "-" is standard input.
  ReadOptions read;        // Its `ids_path` names the queries. Its `dims` and `skip_bad` do not apply.
  QueriesBy by = QueriesBy::kVector;
  bool ignore_rules = false;  // Whether keys and columns such as "k" are only data.
  // Whether to answer each query as soon as it arrives. Otherwise queries wait for a full batch, which gives
  // more throughput.
  bool is_interactive = false;
  std::vector<std::string> show;  // The queries' own columns, for Answer::query_fields. "*" stands for all.

  // If this is set, its rows and ids are the queries, and no file is read.
  std::optional<Corpus> vectors;
  std::span<const QueryRules> rules;  // Empty, or one for each of those rows.
  // Empty, or for each of those rows its positives: rows of the corpus that are scored, and are never hits.
  std::span<const std::vector<std::uint64_t>> positives;
};

}  // namespace hrxdb
