// What the name of a column, key or array says about its contents. Names are compared word by word, so
// "Doc Id", "docId" and "doc_id" are one name, and "embassy" has nothing to do with "emb".
#pragma once

#include <string>
#include <string_view>

namespace hrxdb {

// The names that mean "this row's id" in any table, in order of preference.
inline constexpr std::string_view kPlainIdNames = "custom_id id";

// kLikeKeys let a query use a corpus row as its vector. kRuleKeys set per-query rules.
inline constexpr std::string_view kLikeKeys = "like_row like_id";
inline constexpr std::string_view kRuleKeys =
    "k min_score max_score exclude_rows exclude_ids only_rows only_ids score_rows score_ids "
    "positive_rows positive_ids family";

inline constexpr const char* kRuleKeyHint =
    "hrxdb(7) lists a query's rules; if the key is only data, give `ignore_query_rules`";

// The name's words in lower case, joined by underscores: "Doc Id" gives "doc_id", and "emb12" gives "emb_12".
std::string canonical_name(std::string_view name);

// Whether any word is one like "embedding" or "vec", as in "title_vec" and "embedding_model".
bool mentions_vector(std::string_view name);
// Whether the last word is such a word, as in "title_vec" but not "embedding_model".
bool names_vector(std::string_view name);
// Whether the name suggests numbers that are not a vector: "input_ids", "bbox", "price" or "metadata.x".
bool names_metadata(std::string_view name);
// Whether the name is one like "id", "chunk_id" or "qid".
bool names_id(std::string_view name);
// Whether data frames give this name to their index column: "", "Unnamed: 0" or "__index_level_0__".
bool names_index(std::string_view name);

// Catches misspelt rules, such as "min_scor", and rules of other engines, such as "top_k". Returns the
// problem, worded to follow "query ", or "" if the key is a valid rule or looks like ordinary data.
std::string rule_key_problem(std::string_view name);

}  // namespace hrxdb
