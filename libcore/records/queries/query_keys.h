// What a query says besides its vector, with its row numbers and ids turned into rows of the corpus.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/text/json_tree.h"
#include "hrxdb/corpus.h"
#include "hrxdb/rules.h"
#include "records/queries/query_options.h"

namespace hrxdb {

struct QueryKeys {
  std::optional<QueryRules> rules;
  std::optional<std::uint64_t> like_row;  // To search with. The rules exclude it, unless it is an anchor's.
  std::optional<std::string> family;
  // As in Query.
  std::vector<std::uint64_t> scored_places;
  bool lifts_cap = false;
  std::uint64_t lists_digest = 0;
};

// An error that spoils one query, and no others.
class BadQueryKey : public Error {
 public:
  explicit BadQueryKey(const std::string& message, std::string hint = {})
      : Error{ErrorKind::kData, message, std::move(hint)} {}
};

// Its functions throw BadQueryKey.
class QueryKeyReader {
 public:
  QueryKeyReader(const QueryOptions& options, Corpus corpus);

  // The file and line are for the warning of an unknown id, which is given once.
  QueryKeys read(const JsonNode& object, const std::string& file, std::uint64_t line);
  // A line that names a row.
  [[nodiscard]] QueryKeys read_name(QueriesBy by, std::string_view name) const;

 private:
  [[nodiscard]] QueryKeys read_like(const JsonNode& object) const;
  void read_rule(const JsonNode& member, QueryRules& rules);
  // The corpus's row for a number in a query. It is past the last row if it is another shard's.
  [[nodiscard]] std::uint64_t row_numbered(std::string_view text) const;
  [[nodiscard]] std::vector<std::uint64_t> rows_numbered(const JsonNode& list) const;
  std::vector<std::uint64_t> rows_with_ids(const JsonNode& list);
  // Those of the id in any spelling.
  [[nodiscard]] std::vector<std::uint64_t> rows_with_id(std::string_view id) const;
  [[nodiscard]] std::vector<std::uint64_t> scored_places(const JsonNode& object) const;
  void require_ids() const;

  Corpus corpus_;
  std::optional<std::uint64_t> row_offset_;
  std::optional<Metric> uncapped_metric_;
  bool are_anchors_;
  WarningHandler warn_;
  std::optional<std::string> first_unknown_id_;
  bool warned_of_unknown_id_ = false;
};

// Whether the object names a corpus row to search with, in place of a vector.
bool is_like_query(const JsonNode& object);

// The JSON object for a query whose rules came as the fields of a table: one for each of rule_fields(). Empty
// if all are null.
std::vector<KeptField> rule_fields();
std::string rules_as_json(std::span<const KeptField> fields, const DatumList& kept, std::size_t row);

// Whether these bounds, and no k, ask for every hit.
bool lifts_cap(Metric metric, bool has_min_score, bool has_max_score);

}  // namespace hrxdb
