// Reads the keys of a query other than its vector, such as k, min_score and exclude_ids, and resolves its row
// numbers and ids to rows of the corpus.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/reader.h"
#include "formats/text/json_tree.h"
#include "hrxdb/corpus.h"
#include "hrxdb/rules.h"
#include "records/queries/query_options.h"

namespace hrxdb {

struct QueryKeys {
  std::optional<QueryRules> rules;
  // A corpus row to use as the vector. It is excluded from the hits, except for an anchor.
  std::optional<std::uint64_t> like_row;
  std::optional<std::string> family;
  // See the members of Query with the same names.
  std::vector<std::uint64_t> scored_places;
  bool lifts_cap = false;
  std::uint64_t lists_digest = 0;
  std::vector<std::uint64_t> positives;

  // The rows may include those of another shard, which are past the last of `corpus_rows`.
  void add_positives(std::span<const std::uint64_t> rows, std::uint64_t corpus_rows);
};

// An error that affects only one query.
class BadQueryKey : public Error {
 public:
  explicit BadQueryKey(const std::string& message, std::string hint = {})
      : Error{ErrorKind::kData, message, std::move(hint)} {}
};

// The methods throw BadQueryKey for an invalid key or value.
class QueryKeyReader {
 public:
  QueryKeyReader(const QueryOptions& options, Corpus corpus);

  // `file` and `line` are for the warning about an unknown id, which is given only once.
  QueryKeys read(const JsonNode& object, const std::string& file, std::uint64_t line);
  // Reads a query that is just the id or number of a corpus row.
  [[nodiscard]] QueryKeys read_name(QueriesBy by, std::string_view name) const;

 private:
  [[nodiscard]] QueryKeys read_like(const JsonNode& object) const;
  void read_rule(const JsonNode& member, QueryKeys& keys);
  // Converts a row number in a query to a row of this corpus. A row of another shard maps past the last row.
  [[nodiscard]] std::uint64_t row_numbered(std::string_view text) const;
  [[nodiscard]] std::vector<std::uint64_t> rows_numbered(const JsonNode& list) const;
  std::vector<std::uint64_t> rows_with_ids(const JsonNode& list);
  // The rows with this id. If there are none, it tries other spellings of the id; see recover_id().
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

// In a table of queries, rules come as fields. rule_fields() lists the fields to read, and rules_as_json()
// turns one row's values, from kept[first] on, into the JSON object that QueryKeyReader takes, or "" if all
// are null.
std::vector<KeptField> rule_fields();
std::string rules_as_json(std::span<const KeptField> fields, const DatumList& kept, std::size_t first);

// Whether a query that has these bounds and no k gets every row within them. That needs a bound on the worse
// side: `min_score` for a similarity, or `max_score` for a distance.
bool lifts_cap(Metric metric, bool has_min_score, bool has_max_score);

}  // namespace hrxdb
