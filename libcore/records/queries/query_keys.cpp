// Parses and checks each per-query rule, and converts rules from table cells to JSON.
#include "records/queries/query_keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/decimal.h"
#include "base/digest.h"
#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/fields/field_names.h"
#include "formats/list_file.h"
#include "kernels/contract/exact_score.h"

namespace hrxdb {
namespace {

using Kind = JsonKind;
using Rows = std::vector<std::uint64_t>;

BadQueryKey wrong_value(const JsonNode& member, std::string_view expected) {
  const std::string found =
      member.kind == Kind::kString ? excerpt(member.text) : std::string{spelling(member).substr(0, 40)};
  return BadQueryKey(fmt::format("query has {} as its {}, but {} is expected", found, member.key, expected));
}

bool is_name(const JsonNode& node) { return node.kind == Kind::kString || node.kind == Kind::kNumber; }

// The items of a list as they were written, since FP32 holds neither a large row number nor a numeric id. A
// single item needs no brackets.
std::vector<std::string_view> items_of(const JsonNode& list) {
  if (is_name(list)) return {list.text};
  if (!list.is_array()) throw wrong_value(list, "a list");
  std::vector<std::string_view> items;
  const JsonItems nodes{list};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const JsonNode& item = nodes[i];
    if (!is_name(item)) {
      throw BadQueryKey(fmt::format("query has {} in its {}, where a number or string should be",
                                    spelling(item), list.key));
    }
    items.push_back(item.text);
  }
  return items;
}

std::uint64_t k_of(const JsonNode& member) {
  const std::uint64_t k = member.text == "all" ? kAllRows : parse_row_number(member.text).value_or(0);
  if (k == 0 || !is_name(member)) throw wrong_value(member, R"("all" or a whole number from 1 up)");
  return k;
}

float score_of(const JsonNode& member) {
  const float score = member.kind == Kind::kNumber ? parse_number(member.text).value_or(NAN) : NAN;
  if (std::isnan(score)) throw wrong_value(member, "a number");
  return score;
}

std::uint64_t digest_of(const JsonNode& list) {
  Digest digest;
  digest.add_list(lower_case(list.key));
  for (const std::string_view item : items_of(list)) digest.add_list(item);
  return digest.value();
}

bool is_list_key(std::string_view key) {
  const std::string lower = lower_case(key);
  return lower.ends_with("_ids") || lower.ends_with("_rows");
}

void check_bounds(const QueryRules& rules) {
  if (!rules.min_score || !rules.max_score || *rules.min_score <= *rules.max_score) return;
  throw BadQueryKey(fmt::format("query has {} as its min_score and {} as its max_score, so no row can match",
                                *rules.min_score, *rules.max_score));
}

// Intersects the allowed rows with another only_rows or only_ids list.
void narrow(std::optional<Rows>& allowed, Rows rows) {
  if (allowed) {
    std::ranges::sort(*allowed);
    std::erase_if(rows, [&](std::uint64_t row) { return !std::ranges::binary_search(*allowed, row); });
  }
  allowed = std::move(rows);
}

// Appends, as JSON, a list from a text cell that is written in the style of JSON, Python, NumPy or
// PostgreSQL: ["a", "b"], ['a' 'b'] or {a,b}.
void append_printed_list(std::string& json, std::string_view text) {
  const bool has_commas = text.find(',') != std::string_view::npos;
  ListDatum list;
  for (text = trim(text.substr(1, text.size() - 2)); !text.empty(); text = trim(text)) {
    const char quote = text.front() == '"' || text.front() == '\'' ? text.front() : '\0';
    std::string item;
    std::size_t at = quote != '\0' ? 1 : 0;
    const auto is_end = [&](char c) {
      return quote != '\0' ? c == quote : has_commas ? c == ',' : is_blank(c);
    };
    for (; at < text.size() && !is_end(text[at]); ++at)
      item += text[at] == '\\' && at + 1 < text.size() ? text[++at] : text[at];
    list.add({DatumKind::kString, quote != '\0' ? item : trim(item)});
    text.remove_prefix(std::min(at + 1, text.size()));
    if (quote != '\0' && text.starts_with(',')) text.remove_prefix(1);
  }
  json += list.datum().text;
}

void append_rule(std::string& json, std::string_view key, const Datum& datum) {
  const std::string_view text = datum.text;
  if (datum.kind == DatumKind::kJson) {
    json += text;
  } else if (is_list_key(key) && text.size() > 1 &&
             has_word("[] {} ()", std::string{text.front(), text.back()})) {
    // Try JSON first, because it has escapes that the other styles lack.
    const std::string padded = fmt::format("{}{:{}}", text, "", Input::kPaddingBytes);
    JsonTree tree;
    tree.parse({padded.data(), text.size()});
    if (tree.problem().empty() && tree.root().is_array()) {
      json += text;
    } else {
      append_printed_list(json, text);
    }
  } else if (std::string number{trim(text)}; key.ends_with("_score")) {
    if (datum.kind == DatumKind::kCommaText || text.find('.') == std::string_view::npos)
      std::ranges::replace(number, ',', '.');
    if (parse_number(number))
      json += number;
    else
      append_json_string(json, text);
  } else {
    append_json_string(json, text);
  }
}

}  // namespace

void QueryKeys::add_positives(std::span<const std::uint64_t> rows, std::uint64_t corpus_rows) {
  QueryRules& own = rules ? *rules : rules.emplace();
  for (const std::uint64_t row : rows) {
    own.scored_rows.push_back(row);
    if (row >= corpus_rows) continue;
    own.excluded_rows.push_back(row);
    positives.push_back(row);
  }
}

bool is_like_query(const JsonNode& object) {
  for (const JsonNode& member : object) {
    if (member.kind != Kind::kNull && has_word(kLikeKeys, member.key)) return true;
  }
  return false;
}

std::vector<KeptField> rule_fields() {
  std::vector<KeptField> fields;
  for (const std::string_view keys : {kRuleKeys, kLikeKeys}) {
    for (const std::string_view key : split(keys, ' ')) fields.push_back({std::string{key}, false});
  }
  return fields;
}

std::string rules_as_json(std::span<const KeptField> fields, const DatumList& kept, std::size_t first) {
  std::string json;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Datum datum = kept[first + i];
    // pandas fills the gaps in a column of numbers with NaN.
    const bool is_gap = datum.text.empty() ||
                        (datum.kind != DatumKind::kString && has_word("nan -nan null none na", datum.text));
    if (is_gap) continue;
    json += fmt::format("{}\"{}\":", json.empty() ? '{' : ',', fields[i].name);
    append_rule(json, fields[i].name, datum);
  }
  return json.empty() ? json : json + '}';
}

bool lifts_cap(Metric metric, bool has_min_score, bool has_max_score) {
  return kernels::lower_is_better(metric) ? has_max_score : has_min_score;
}

QueryKeyReader::QueryKeyReader(const QueryOptions& options, Corpus corpus)
    : corpus_{std::move(corpus)},
      row_offset_{options.row_offset},
      uncapped_metric_{options.uncapped_metric},
      are_anchors_{options.are_anchors},
      warn_{options.input.read.warn} {}

QueryKeys QueryKeyReader::read_like(const JsonNode& object) const {
  QueryKeys keys;
  for (const JsonNode& member : object) {
    if (member.kind == Kind::kNull || !has_word(kLikeKeys, member.key)) continue;
    if (keys.like_row) throw BadQueryKey("query names more than one row to search with");
    const bool by_id = equal_but_for_case(member.key, "like_id");
    if (!is_name(member)) throw wrong_value(member, by_id ? "an id" : "a row number");
    keys = read_name(by_id ? QueriesBy::kId : QueriesBy::kRow, member.text);
  }
  return keys;
}

QueryKeys QueryKeyReader::read(const JsonNode& object, const std::string& file, std::uint64_t line) {
  QueryKeys keys = read_like(object);
  for (const JsonNode& member : object) {
    if (member.kind == Kind::kNull) continue;
    if (const std::string problem = rule_key_problem(member.key); !problem.empty()) {
      throw BadQueryKey("query " + problem, kRuleKeyHint);
    }
    if (!has_word(kRuleKeys, member.key)) continue;
    if (equal_but_for_case(member.key, "family")) {
      if (!is_name(member)) throw wrong_value(member, "a string or number");
      keys.family = member.text;
    } else if (are_anchors_ && !has_word("min_score max_score", member.key)) {
      throw BadQueryKey(fmt::format("anchor has {}, but its only rules can be bounds", excerpt(member.key)),
                        "the options that filter rows hold for all anchors");
    } else {
      read_rule(member, keys);
      if (is_list_key(member.key)) keys.lists_digest += digest_of(member);
    }
  }

  if (keys.rules) check_bounds(*keys.rules);
  if (row_offset_ && (object.find("score_ids") != nullptr || object.find("positive_ids") != nullptr))
    keys.scored_places = scored_places(object);
  if (keys.rules && !keys.rules->k && uncapped_metric_ &&
      lifts_cap(*uncapped_metric_, keys.rules->min_score.has_value(), keys.rules->max_score.has_value())) {
    keys.rules->k = kAllRows;
    keys.lifts_cap = true;
  }
  if (first_unknown_id_ && !std::exchange(warned_of_unknown_id_, true)) {
    warn(warn_, fmt::format("{}:{}: no row has the id {}; lists pass over such ids", file, line,
                            excerpt(*first_unknown_id_)));
  }
  return keys;
}

QueryKeys QueryKeyReader::read_name(QueriesBy by, std::string_view name) const {
  if (by == QueriesBy::kId) require_ids();
  auto row = by == QueriesBy::kId ? corpus_.row_of(name) : row_numbered(trim(name));
  if (const Rows rows = row ? Rows{} : rows_with_id(name); !rows.empty()) row = rows.front();
  if (!row) throw BadQueryKey("no row has the id " + excerpt(name));
  if (*row >= corpus_.rows()) {
    throw BadQueryKey(fmt::format("query is like row {}, which is in another shard", trim(name)),
                      "print its vector with hrxdb-gather, and search with that");
  }
  if (are_anchors_) return {.like_row = row};
  return {QueryRules{.excluded_rows = {*row}}, row};
}

void QueryKeyReader::read_rule(const JsonNode& member, QueryKeys& keys) {
  QueryRules& rules = keys.rules ? *keys.rules : keys.rules.emplace();
  const std::string key = lower_case(member.key);
  if (key == "k") {
    rules.k = k_of(member);
    return;
  }
  if (key.ends_with("_score")) {
    (key == "min_score" ? rules.min_score : rules.max_score) = score_of(member);
    return;
  }

  Rows rows = key.ends_with("_ids") ? rows_with_ids(member) : rows_numbered(member);
  if (key.starts_with("positive_")) return keys.add_positives(rows, corpus_.rows());
  const bool is_scored = key.starts_with("score_");
  if (!is_scored) std::erase_if(rows, [&](std::uint64_t row) { return row >= corpus_.rows(); });
  if (key.starts_with("only_")) {
    narrow(rules.only_rows, std::move(rows));
  } else {
    Rows& list = is_scored ? rules.scored_rows : rules.excluded_rows;
    list.insert(list.end(), rows.begin(), rows.end());
  }
}

std::uint64_t QueryKeyReader::row_numbered(std::string_view text) const {
  const auto number = parse_row_number(text);
  if (!number) throw BadQueryKey(fmt::format("query has {} where a row number should be", excerpt(text)));
  if (!row_offset_ && *number >= corpus_.rows()) {
    throw BadQueryKey(fmt::format("query names row {}, but the corpus has {} rows", *number, corpus_.rows()),
                      "rows count from 0");
  }
  return *number - row_offset_.value_or(0);  // Wraps around for an earlier shard; printing undoes that.
}

Rows QueryKeyReader::rows_numbered(const JsonNode& list) const {
  Rows rows;
  for (const std::string_view item : items_of(list)) rows.push_back(row_numbered(item));
  return rows;
}

Rows QueryKeyReader::rows_with_ids(const JsonNode& list) {
  const std::vector<std::string_view> ids = items_of(list);
  if (!ids.empty()) require_ids();
  IdMatches matches = corpus_.match(ids);
  if (matches.unknown.empty()) return std::move(matches.rows);
  Rows all;
  for (const std::string_view id : ids) {
    const Rows rows = rows_with_id(id);
    all.insert(all.end(), rows.begin(), rows.end());
    // In a shard, most ids are those of other shards.
    if (rows.empty() && !first_unknown_id_ && !row_offset_) first_unknown_id_ = id;
  }
  return all;
}

Rows QueryKeyReader::rows_with_id(std::string_view id) const {
  Rows rows = corpus_.rows_of(id);
  try {
    if (rows.empty())
      recover_id(
          id, [&](std::string_view other) { return !(rows = corpus_.rows_of(other)).empty(); },
          "query's list");
  } catch (const Error& error) {
    throw BadQueryKey(error.what(), R"(write a list in brackets: ["a", "b"])");
  }
  return rows;
}

std::vector<std::uint64_t> QueryKeyReader::scored_places(const JsonNode& object) const {
  std::vector<std::uint64_t> places;
  std::uint64_t place = 0;
  for (const JsonNode& member : object) {
    if (member.kind == Kind::kNull ||
        !has_word("score_rows score_ids positive_rows positive_ids", member.key))
      continue;
    const bool by_id = lower_case(member.key).ends_with("_ids");
    for (const std::string_view item : items_of(member)) {
      places.insert(places.end(), by_id ? rows_with_id(item).size() : 1, place++);
    }
  }
  return places;
}

void QueryKeyReader::require_ids() const {
  if (!corpus_.has_ids()) {
    throw BadQueryKey("query names an id, but the corpus has no ids", "give `ids` FILE");
  }
}

}  // namespace hrxdb
