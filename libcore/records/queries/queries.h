// A batch of queries, on its way from QueryReader through a search to a writer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/error.h"
#include "hrxdb/rules.h"

namespace hrxdb {

struct Query {
  std::optional<std::string> id;
  std::string_view file;   // The input's name. It lives as long as the reader.
  std::uint64_t line = 0;  // Where it starts, counting from 1; 0 in a binary input.
  std::string error;       // Why it could not be read, or empty.
  std::string message;  // A fuller form of `error` for the user, if any. It may name files; `error` may not.
  std::string hint;
  std::optional<std::string> family;  // For an anchor of a vote, its family.
  std::uint64_t digest = 0;           // A hash of its vector, id and bounds. It is the same on every shard.
  // A hash of its lists of rows and ids as they were written, or 0 if it has none.
  std::uint64_t lists_digest = 0;
  // For each row to score, its position in the query's score_rows and score_ids. A shard skips the ids that
  // it lacks, so a merge needs these positions to restore the order.
  std::vector<std::uint64_t> scored_places;
  bool lifts_cap = false;  // True if its k became kAllRows because it has a score bound and no k was given.
  std::vector<std::uint64_t> positives;  // Its rules exclude and score them too.
  std::string fields;                    // See Answer::query_fields.
  // Where its vectors are in Queries::values. Only under Metric::kMaxSim can there be several.
  std::size_t first_value = 0;
  std::size_t value_count = 0;
};

struct Queries {
  std::uint64_t first = 0;  // The number of entries[0] in the input.
  std::vector<Query> entries;
  std::vector<float> values;      // The vectors, row by row. A query that could not be read holds NaN.
  std::vector<QueryRules> rules;  // Empty, or one for each query.

  [[nodiscard]] std::size_t size() const { return entries.size(); }
  [[nodiscard]] std::span<float> values_of(std::size_t index) {
    return std::span{values}.subspan(entries[index].first_value, entries[index].value_count);
  }
  // How many vectors each query has, as a Searcher takes them. Empty if each has one.
  [[nodiscard]] std::vector<std::uint32_t> lengths(std::size_t dims) const {
    if (values.size() == size() * dims) return {};
    std::vector<std::uint32_t> all;
    all.reserve(size());
    for (const Query& query : entries) all.push_back(static_cast<std::uint32_t>(query.value_count / dims));
    return all;
  }

  // Returns a query's rules. The first call creates default rules for all queries.
  QueryRules& rules_of(std::size_t index) {
    rules.resize(size());
    return rules[index];
  }

  void clear() {
    entries.clear();
    values.clear();
    rules.clear();
  }

  // Moves some of another batch's queries to the end of this one.
  void take(Queries& from, std::size_t begin, std::size_t count) {
    for (std::size_t i = begin; i < begin + count; ++i) {
      const std::span own = from.values_of(i);
      from.entries[i].first_value = values.size();
      values.insert(values.end(), own.begin(), own.end());
    }
    const auto move_part = [&](auto& source, auto& target) {
      std::move(source.data() + begin, source.data() + begin + count, std::back_inserter(target));
    };
    if (!from.rules.empty()) {
      rules.resize(size());
      move_part(from.rules, rules);
    }
    move_part(from.entries, entries);
    if (!rules.empty()) rules.resize(size());
  }

  // Why a query has no answer: the reader's reason, or else the search's. Empty for a good query.
  [[nodiscard]] const std::string& error(std::size_t index, const std::string& search_error) const {
    return entries[index].error.empty() ? search_error : entries[index].error;
  }

  // The same error with its location, for the user: "q.jsonl:17: query has ...", or "q.npy: query 3: ...".
  [[nodiscard]] Error located(std::size_t index, const std::string& search_error) const {
    const Query& query = entries[index];
    std::string place = query.line > 0 ? ":" : ": query ";
    place += std::to_string(query.line > 0 ? query.line : first + index);
    const std::string& message = query.message.empty() ? error(index, search_error) : query.message;
    return {ErrorKind::kData, std::string{query.file} + place + ": " + message, query.hint};
  }
};

}  // namespace hrxdb
