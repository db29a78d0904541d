// What the name of a column, key or array says about its contents. Names are compared word by word, so
// "Doc Id", "docId" and "doc_id" are one name, and "embassy" has nothing to do with "emb".
#pragma once

#include <string>
#include <string_view>

namespace hrxdb {

// The names that mean "this row's id" in any table, best first.
inline constexpr std::string_view kPlainIdNames = "custom_id id";

// The keys with which a query names a corpus row to search with, and those that give it rules of its own.
inline constexpr std::string_view kLikeKeys = "like_row like_id";
inline constexpr std::string_view kRuleKeys =
    "k min_score max_score exclude_rows exclude_ids only_rows only_ids score_rows score_ids family";

inline constexpr const char* kRuleKeyHint =
    "hrxdb(7) lists a query's rules; if the key is only data, give `ignore_query_rules`";

// The name's words in lower case, joined by underscores: "Doc Id" gives "doc_id", and "emb12" gives "emb_12".
std::string canonical_name(std::string_view name);

// Whether any word is one like "embedding" or "vec", as in "title_vec" and "embedding_model".
bool mentions_vector(std::string_view name);
// Whether the last word is, as in "title_vec" but not "embedding_model".
bool names_vector(std::string_view name);
// Whether it names numbers that are something else than a vector: "input_ids", "bbox", "price" or
// "metadata.x".
bool names_metadata(std::string_view name);
// Such as "id", "chunk_id" or "qid".
bool names_id(std::string_view name);
// How data frames head the row labels that they add: "", "Unnamed: 0" or "__index_level_0__".
bool names_index(std::string_view name);

// What is wrong with a query that has a key of this name, worded to follow "query ". Empty if the key is a
// rule, or does not look like an attempt at one.
std::string rule_key_problem(std::string_view name);

}  // namespace hrxdb
