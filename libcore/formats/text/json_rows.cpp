#include "formats/text/json_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "formats/printing.h"
#include "formats/queries/query_keys.h"
#include "formats/text/numbers.h"

namespace hrxdb {
namespace {

using Kind = JsonNode::Kind;

// Where queries keep their vectors: in our own objects, and in Ollama's and OpenAI's responses.
constexpr std::string_view kQueryPaths =
    "vector embedding embeddings data.embedding response.body.data.embedding";
// What APIs and hrxdb-gather say about a vector. These are never taken for an id.
constexpr std::string_view kRemarkKeys = "model object index row fields";

// Whether an array holds vectors or records, rather than being one spoiled vector.
bool is_list(const JsonNode& node) {
  if (node.kind != Kind::kArray || node.value_count > 0) return false;
  bool holds_records = false;
  for (const JsonNode& child : node) {
    if (child.kind == Kind::kNumber || child.kind == Kind::kString) return false;
    holds_records |= child.kind == Kind::kObject || child.kind == Kind::kVector || child.kind == Kind::kArray;
  }
  return holds_records;
}

// Follows a path through objects and the first item of each list.
const JsonNode* first_at(const JsonNode& object, std::string_view path) {
  const JsonNode* node = object.step(path);
  if (node == nullptr || path.empty()) return node;
  return first_at(is_list(*node) ? *node->begin() : *node, path);
}

std::string parse_string_vector(std::string_view text, std::vector<float>& values) {
  const bool printed = text.find_first_of("[{,") != std::string_view::npos;
  return printed ? parse_vector(text, values) : parse_base64_vector(text, values);
}

// Any short word is valid base64, so a string counts only if it is long, bracketed or plainly named.
bool holds_vector(const JsonNode& string) {
  constexpr std::size_t kLongBytes = 64;
  const bool expected = has_word("vector embedding", string.key) || string.text.starts_with('[') ||
                        (named_like_vector(string.key) && string.text.size() >= kLongBytes);
  std::vector<float> values;
  return expected && parse_string_vector(string.text, values).empty() && !values.empty();
}

// Lists the paths that hold a vector and, as Kind::kOther, those that are only named like one.
void collect_vectors(const JsonNode& node, const std::string& path, std::vector<Field>& fields) {
  constexpr std::size_t kMaxFields = 100;
  constexpr std::size_t kMaxPathBytes = 1000;
  if (fields.size() >= kMaxFields || path.size() > kMaxPathBytes) return;
  if (has_word("index ids shape", node.key)) return;  // Lists of numbers that describe the vectors.
  if (is_list(node)) {
    const JsonNode* item = &*node.begin();
    while (item->kind == Kind::kNull) ++item;  // A list holds something else too.
    collect_vectors(*item, path, fields);
  } else if (node.kind == Kind::kObject) {
    for (const JsonNode& member : node) {
      collect_vectors(member, fmt::format("{}{}{}", path, path.empty() ? "" : ".", member.key), fields);
    }
  } else if (node.value_count > 0 || (node.kind == Kind::kString && holds_vector(node))) {
    fields.push_back({path, Field::Kind::kVector});
  } else if (has_word("vector embedding embeddings", node.key)) {
    fields.push_back({path, Field::Kind::kOther});
  }
}

std::vector<Field> members_as_fields(const JsonNode& object) {
  std::vector<Field> fields;
  for (const JsonNode& member : object) {
    const bool is_text = member.kind == Kind::kString && !has_word(kRemarkKeys, member.key);
    fields.push_back({std::string{member.key}, is_text ? Field::Kind::kText : Field::Kind::kOther});
  }
  return fields;
}

// Why an object has nothing at `path`. An API that failed says why.
std::string absence(const JsonNode& object, std::string_view path) {
  for (const std::string_view key : {"error.message", "response.body.error.message", "error"}) {
    const JsonNode* error = object.find(key);
    if (error == nullptr || error->kind != Kind::kString) continue;
    std::string problem = "is an error response: ";
    append_json_string(problem, error->text.substr(0, 400));
    return problem;
  }
  const std::vector<Field> fields = members_as_fields(object);
  std::vector<std::size_t> all(fields.size());
  std::iota(all.begin(), all.end(), 0);
  return fmt::format("has no {}; {}", path.empty() ? R"("vector" or "embedding")" : excerpt(path),
                     all.empty() ? "it is empty" : "its keys are " + list_fields(fields, all));
}

// The member that names a corpus row in place of a vector, or null.
const JsonNode* like_member(const JsonNode& object) {
  for (const JsonNode& member : object) {
    if (member.kind != Kind::kNull && has_word(kLikeKeys, member.key)) return &member;
  }
  return nullptr;
}

std::optional<std::string_view> text_of(const JsonNode* id) {
  while (id != nullptr && id->kind == Kind::kObject && id->size == 2) ++id;  // MongoDB's {"$oid": "..."}.
  if (id == nullptr || id->kind == Kind::kNull) return std::nullopt;
  const bool is_scalar = id->kind == Kind::kString || id->kind == Kind::kNumber || id->kind == Kind::kBoolean;
  return is_scalar ? std::optional{id->text} : std::nullopt;
}

}  // namespace

JsonRows::JsonRows(std::string name, ReadRequest request, JsonSource source, Emit emit)
    : name_{std::move(name)}, request_{std::move(request)}, source_{source}, emit_{std::move(emit)} {
  // Lists need no mark in a path, but jq's "data[].embedding" is what people know.
  std::string& path = request_.options.vector_field;
  for (std::size_t at = 0; (at = path.find("[]")) != std::string::npos;) path.erase(at, 2);
  path.erase(0, path.find_first_not_of('.'));
}

void JsonRows::read(const JsonTree& record, std::uint64_t line) {
  tree_ = &record;
  line_ = line;
  object_ = owner_ = nullptr;
  if (record.problem().empty()) {
    read_item(record.root());
  } else {
    emit_problem(record.problem(), nullptr);
  }
}

const JsonNode* JsonRows::field(std::string_view path) const {
  const JsonNode* found = owner_ != nullptr ? owner_->find(path) : nullptr;
  return found != nullptr || object_ == nullptr ? found : object_->find(path);
}

void JsonRows::read_item(const JsonNode& item) {
  object_ = owner_ = nullptr;
  if (is_list(item)) {
    for (const JsonNode& child : item) read_item(child);
  } else if (item.kind == Kind::kObject) {
    read_object(item);
  } else {
    emit_vector(item, nullptr);
  }
}

void JsonRows::read_object(const JsonNode& object) {
  object_ = &object;
  const JsonNode* like = request_.role == Role::kQueries ? like_member(object) : nullptr;
  const std::string path = like != nullptr ? std::string{like->key} : vector_path(object);
  std::string problem = request_.role == Role::kQueries ? check_query_keys(object, path) : "";
  if (problem.empty() && path.empty()) problem = absence(object, path);
  if (problem.empty() && like == nullptr) {
    follow(object, path, object, nullptr);
  } else {
    emit_({{}, text_of(id_of(object)), std::move(problem)});
  }
}

// `owner` is the object whose id the vector takes, unless `id` gives one.
void JsonRows::follow(const JsonNode& node, std::string_view path, const JsonNode& owner,
                      const JsonNode* id) {
  owner_ = &owner;
  if (is_list(node)) {
    follow_list(node, path, owner);
  } else if (path.empty()) {
    if (!id_key_ && id == nullptr) settle_id_key(owner, node);
    emit_vector(node, id != nullptr ? id : id_of(owner));
  } else if (const JsonNode* member = node.step(path)) {
    follow(*member, path, owner, id);
  } else {
    emit_problem(absence(owner, path), id_of(owner));
  }
}

void JsonRows::follow_list(const JsonNode& list, std::string_view path, const JsonNode& owner) {
  // OpenAI numbers the items of a response, and does not promise their order.
  std::vector<std::pair<std::uint64_t, const JsonNode*>> items;
  for (const JsonNode& item : list) {
    const JsonNode* index = list.key == "data" ? item.find("index") : nullptr;
    items.emplace_back(index != nullptr ? parse_count(index->text).value_or(items.size()) : items.size(),
                       &item);
  }
  std::ranges::sort(items);

  // Chroma and others keep ids in a list beside the vectors.
  const JsonNode* ids = owner.find(request_.options.id_field.empty() ? "ids" : request_.options.id_field);
  const bool has_ids = ids != nullptr && ids->kind == Kind::kArray && ids->size == items.size() + 1;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const JsonNode& item = *items[i].second;
    follow(item, path, item.kind == Kind::kObject ? item : owner, has_ids ? ids + 1 + i : nullptr);
  }
}

void JsonRows::emit_vector(const JsonNode& node, const JsonNode* id) {
  if (id != nullptr && id->kind != Kind::kNull && !text_of(id)) {
    emit_problem(fmt::format("has {} as its id, where a string or number should be", spelling(*id)), id);
  } else if (node.kind == Kind::kVector) {
    emit_({tree_->values(node), text_of(id), {}});
  } else if (node.kind == Kind::kString) {
    values_.clear();
    std::string problem = parse_string_vector(node.text, values_);
    emit_({values_, text_of(id), std::move(problem)});
  } else if (node.kind == Kind::kArray) {
    const JsonNode& found = *node.begin();
    const bool is_quoted = found.kind == Kind::kString && parse_number(found.text);
    emit_problem(
        is_quoted ? "has its numbers in quotes, as strings" : not_a_number(spelling(found), node.value_count),
        id);
  } else if (node.kind == Kind::kNull) {
    emit_problem("is null", id);
  } else {
    emit_problem(fmt::format("has {} where an array of numbers should be", spelling(node).substr(0, 40)), id);
  }
}

void JsonRows::emit_problem(std::string problem, const JsonNode* id) {
  emit_({{}, text_of(id), std::move(problem)});
}

// Empty if the object holds no vector.
std::string JsonRows::vector_path(const JsonNode& object) {
  const std::string& named = request_.options.vector_field;
  if (request_.role == Role::kQueries && named.empty()) {
    for (std::string_view paths = kQueryPaths; !paths.empty();) {
      if (const std::string_view path = take_word(paths); first_at(object, path) != nullptr) {
        return std::string{path};
      }
    }
    if (source_ == JsonSource::kQueryLines) return {};
  }
  if (!vector_path_.empty()) return vector_path_;
  if (!named.empty() && first_at(object, named) != nullptr) return vector_path_ = named;

  std::vector<Field> fields;
  collect_vectors(object, "", fields);
  if (request_.role == Role::kQueries) {
    std::erase_if(fields, [](const Field& field) { return has_word(kRuleKeys, field.name); });
  }
  if (named.empty()) return choose_path(fields);
  for (const Field& field : fields) {
    if (lower_case(field.name).ends_with("." + lower_case(named))) return vector_path_ = field.name;
  }
  if (!parse_count(named)) return named;
  fields = members_as_fields(object);
  return vector_path_ = fields[select_field(fields, named, request_.vector_flag(), place())].name;
}

std::string JsonRows::choose_path(std::span<const Field> fields) {
  // Where "embedding" is null, "tokens" must not stand in for it, nor settle the choice.
  const auto promised = std::ranges::find(fields, Field::Kind::kOther, &Field::kind);
  const auto is_named_vector = [](const Field& field) {
    return field.kind == Field::Kind::kVector && named_like_vector(field.name);
  };
  if (promised != fields.end() && std::ranges::none_of(fields, is_named_vector)) return promised->name;

  constexpr std::size_t kManyFields = 20;
  const std::size_t named_vectors = std::ranges::count_if(fields, is_named_vector);
  if ((named_vectors > 0 ? named_vectors : fields.size()) >= kManyFields) {
    throw data_error(
        fmt::format("{}: each vector has a key of its own, such as {}", place(), excerpt(fields[0].name)),
        R"(save a record for each vector, as pandas does with orient="records")");
  }
  if (const auto index = choose_vector_field(fields, request_, place())) vector_path_ = fields[*index].name;
  return vector_path_;
}

const JsonNode* JsonRows::id_of(const JsonNode& owner) {
  const std::string& key = id_key_ ? *id_key_ : request_.options.id_field;
  if (!key.empty()) {
    const JsonNode* id = owner.find(key);
    return id != nullptr ? id : object_->find(key);
  }
  for (std::string_view names = kIdNames; !names.empty();) {
    if (const JsonNode* id = owner.find(take_word(names))) return id;
  }
  return object_->find("custom_id");  // The "id" around a response's items is the API's, not the user's.
}

void JsonRows::settle_id_key(const JsonNode& owner, const JsonNode& vector) {
  const bool is_named = !request_.options.id_field.empty();
  // A query's stray text earns a warning, and is not made its name.
  const bool may_choose = is_named ? source_ == JsonSource::kFile : request_.role == Role::kCorpus;
  std::string key = request_.options.id_field;
  if (may_choose && id_of(owner) == nullptr) {
    std::vector<Field> fields = members_as_fields(owner);
    for (Field& field : fields) {
      if (field.name == vector.key) field.kind = Field::Kind::kVector;
    }
    if (const auto index = choose_id_field(fields, request_, place())) key = fields[*index].name;
  }
  id_key_ = std::move(key);
}

// Returns the query's problem, if a key makes one, and warns once of each key that means nothing.
std::string JsonRows::check_query_keys(const JsonNode& object, std::string_view path) {
  const JsonNode* vector = object.step(path);
  const bool is_response = vector != nullptr && has_word("data response embeddings", vector->key);
  std::string_view id_path = id_key_ ? *id_key_ : request_.options.id_field;
  const JsonNode* id = object.step(id_path);
  const bool is_like = vector != nullptr && has_word(kLikeKeys, vector->key);
  std::string rivals = "vector embedding";
  if (const std::string& named = request_.options.vector_field; !named.empty()) rivals = is_like ? named : "";
  constexpr std::size_t kMaxUnknownKeys = 20;
  const std::size_t known = unknown_keys_.size();
  std::string problem;
  for (const JsonNode& member : object) {
    if (&member == vector || &member == id || member.kind == Kind::kNull) continue;
    if (has_word(kRuleKeys, member.key) || has_word(kLikeKeys, member.key)) continue;
    if (vector != nullptr && has_word(rivals, member.key)) {
      problem = fmt::format("has both {} and {}", excerpt(vector->key), excerpt(member.key));
      if (!is_like) problem += "; choose one with " + request_.vector_flag();
    } else if (vector != nullptr && !is_response && !has_word(kIdNames, member.key) &&
               !has_word(kRemarkKeys, member.key) && unknown_keys_.size() < kMaxUnknownKeys &&
               std::ranges::count(unknown_keys_, excerpt(member.key)) == 0) {
      unknown_keys_.push_back(excerpt(member.key));
    }
  }
  if (const auto keys = std::span{unknown_keys_}.subspan(known); !keys.empty()) {
    warn(request_.options.warn, fmt::format("{}: ignoring the unknown key{} {}", place(),
                                            keys.size() > 1 ? "s" : "", fmt::join(keys, ", ")));
  }
  return problem;
}

}  // namespace hrxdb
