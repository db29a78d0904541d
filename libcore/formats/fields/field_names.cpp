// The word lists by which field names are recognised as vectors, ids, metadata or query rules.
#include "formats/fields/field_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "base/edit_distance.h"
#include "base/printing.h"
#include "base/text.h"

namespace hrxdb {
namespace {

constexpr std::string_view kMetadataWords =
    "id ids token tokens mask masks label labels tag tags row rows columns index indexes indices indptr "
    "shape size dim dims type model version norm offset offsets span spans position positions page pages "
    "ranges bbox bboxes box boxes coordinates coords lat lon lng latitude longitude neighbors neighbours "
    "distances score scores price prices rating ratings count counts year date timestamp timestamps";

// Keys that other search engines accept in a query, and options of ours that apply only to a whole run.
constexpr std::string_view kForeignRules =
    "where where_document filter filters top_k topk top_n limit n_results num_results threshold "
    "score_threshold min_similarity max_similarity min_distance max_distance radius metric group_by skip "
    "like exclude excludes excluded include only include_ids include_rows filter_ids allowed_ids "
    "excluded_ids exclude_query_id";

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return (c >= 'a' && c <= 'z') || static_cast<unsigned char>(c) >= 0x80; }

bool is_vector_word(std::string_view word) {
  const auto ends_it = [&](std::string_view end) { return word.ends_with(end); };
  return has_word("emb embs embed embeds embd", word) ||
         std::ranges::any_of(split("embedding embeddings vector vectors vec vecs", ' '), ends_it);
}

// Numbers are ignored, so the last word of "embedding_2" is "embedding".
std::string last_word(std::string_view name) {
  std::string words = canonical_name(name);
  words.erase(words.find_last_not_of("_0123456789") + 1);
  return words.substr(words.rfind('_') + 1);
}

}  // namespace

std::string canonical_name(std::string_view name) {
  std::string words;
  char before = '_';
  for (const char c : name) {
    if (is_lower(c) || is_upper(c) || is_digit(c)) {
      const bool continues =
          is_digit(c) ? is_digit(before) : is_upper(before) || (is_lower(before) && is_lower(c));
      if (!continues && !words.empty()) words += '_';
      words += lower_case(c);
    }
    before = c;
  }
  return words;
}

bool mentions_vector(std::string_view name) {
  const std::string words = canonical_name(name);
  return std::ranges::any_of(split(words, '_'), is_vector_word);
}

bool names_vector(std::string_view name) { return is_vector_word(last_word(name)); }

bool names_metadata(std::string_view name) {
  const auto is_about_the_row = [](std::string_view part) { return has_word("meta metadata payload", part); };
  const std::vector<std::string_view> path = split(name, '.');
  const bool lies_in_metadata =
      path.size() > 1 && std::any_of(path.begin(), path.end() - 1, is_about_the_row);
  return has_word(kMetadataWords, last_word(name)) ||
         (lies_in_metadata && !names_vector(name) && !is_digit(name.back()));
}

bool names_id(std::string_view name) {
  // "id7" is more likely an id itself than the name of a field.
  const bool may_be_an_id = !name.empty() && is_digit(name.back());
  return !may_be_an_id && has_word("id ids uuid docid qid", last_word(name));
}

bool names_index(std::string_view name) {
  return name.empty() || name.starts_with("Unnamed: ") ||
         has_word("index level_0 row # ...1 __index_level_0__ __null_dask_index__", name);
}

std::string rule_key_problem(std::string_view name) {
  const std::string keys = fmt::format("{} {}", kRuleKeys, kLikeKeys);
  if (has_word(keys, name)) return {};
  const std::string words = canonical_name(name);
  std::string_view nearest;
  std::size_t least = 3;  // Up to two typos.
  for (const std::string_view key : split(keys, ' ')) {
    // "k" and "family" are too close to ordinary words for a near miss to mean anything.
    if (!contains(key, '_') || words.size() > 2 * key.size()) continue;
    const std::size_t distance = edit_distance(words, key);
    // Training data often has "positive_id" or "position_ids".
    if (key.starts_with("positive") && (distance > 1 || words + 's' == key)) continue;
    if (distance < least) std::tie(nearest, least) = std::pair{key, distance};
  }
  // Ordinary fields such as "line_id" and "store_ids" are close to "like_id" and "score_ids". So a name that
  // ends in "id" is a typo only if it starts like the rule, or is close to one of the long exclude rules.
  const bool is_other_word = !nearest.empty() && names_id(words) &&
                             !words.starts_with(nearest.substr(0, 3)) && !nearest.starts_with("exclude");
  if (!nearest.empty() && !is_other_word) {
    return fmt::format("has the key {}, which looks like a misspelling of \"{}\"", excerpt(name), nearest);
  }
  if (has_word(kForeignRules, words) || words.starts_with("exclude_") || words.starts_with("only_")) {
    return fmt::format("has the key {}, which is not a rule that a query can have", excerpt(name));
  }
  return {};
}

}  // namespace hrxdb
