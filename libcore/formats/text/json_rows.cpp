// Chooses the id's key in JSON records, and converts each vector, which may be an array or a string, to FP32.
#include "formats/text/json_rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "formats/documents.h"
#include "formats/fields/field_choice.h"
#include "formats/text/numbers.h"

namespace hrxdb {
namespace {

// Keys that APIs and hrxdb-gather write next to a vector. They are never chosen as "the only text field".
constexpr std::string_view kNonIdKeys = "model object index row fields";
// These are tried for a record that lacks the chosen id key.
constexpr std::string_view kUsualIdKeys = "custom_id id _id";
constexpr std::size_t kMaxKeys = 1000;

void collect_objects(const JsonNode& item, std::vector<const JsonNode*>& objects) {
  if (item.kind == JsonKind::kObject) objects.push_back(&item);
  if (!is_list(item)) return;
  for (const JsonNode& child : item) {
    if (objects.size() < kSampleRows) collect_objects(child, objects);
  }
}

// Ordinary records repeat their keys, whereas two records that are keyed by id have none in common.
bool share_a_key(const JsonNode& a, const JsonNode& b) {
  std::size_t tried = 0;
  for (const JsonNode& member : a) {
    if (b.find(member.key) != nullptr) return true;
    if (++tried == kSampleRows) break;
  }
  return false;
}

std::optional<std::string_view> text_of(const JsonNode* id) {
  while (id != nullptr && id->kind == JsonKind::kObject && id->size == 2) ++id;  // MongoDB's {"$oid": "..."}.
  return id != nullptr && id->is_scalar() && id->kind != JsonKind::kNull ? std::optional{id->text}
                                                                         : std::nullopt;
}

void add_sample(FieldTable& table, const Field& seen, std::optional<std::string_view> value) {
  const std::size_t i = std::ranges::find(table.fields, seen.name, &Field::name) - table.fields.begin();
  if (i == kMaxKeys) return;
  Field& field = i < table.fields.size() ? table.fields[i] : table.fields.emplace_back(seen);
  if (field.kind == FieldKind::kEmpty || (seen.is_index && seen.kind == FieldKind::kText)) {
    field.kind = seen.kind;
    field.is_index = seen.is_index;
  }
  if (value) field.sample.emplace_back(*value);
}

// Adds the fields next to one row's vector to the table from which the id is chosen. `text_may_be_id` lets a
// text field be chosen whatever its name is.
void add_id_candidates(FieldTable& table, const JsonPlace& row, bool text_may_be_id) {
  const auto kind_of = [&](std::string_view name, const JsonNode& value) {
    if (value.kind == JsonKind::kNull) return FieldKind::kEmpty;
    // A list cannot be an id. If it is called "id" it stays a candidate, so that the row is reported as bad.
    if (!text_of(&value)) return has_word(kUsualIdKeys, name) ? FieldKind::kOther : FieldKind::kVector;
    const bool is_text = value.kind == JsonKind::kString && text_may_be_id && !has_word(kNonIdKeys, name);
    return is_text ? FieldKind::kText : FieldKind::kOther;
  };
  const bool has_columns = row.collection != nullptr && row.owner == row.collection->parent();
  row.for_each_field([&](std::string_view name, const JsonNode& value) {
    if (name == "index" && has_columns && text_of(&value)) {  // As pandas writes with orient="split".
      add_sample(table, {"index", kind_of(name, value), true}, value.text);
    } else {
      const FieldKind kind = &value == row.vector ? FieldKind::kVector : kind_of(name, value);
      add_sample(table, {std::string{name}, kind}, text_of(&value));
    }
  });
  if (row.key) {
    add_sample(table, {"", parse_count(*row.key) ? FieldKind::kWhole : FieldKind::kText, true}, row.key);
  }
}

bool has_an_id_for_each_vector(const JsonPlace& place) {
  const JsonNode* ids =
      place.owner != nullptr && place.collection == nullptr ? place.owner->find("ids") : nullptr;
  return ids != nullptr && ids->is_array() && place.vector != nullptr && is_vector_list(*place.vector) &&
         JsonItems{*ids}.size() == JsonItems{*place.vector}.size();
}

}  // namespace

void JsonRows::choose_keys(std::span<const JsonTree* const> records, bool is_whole, std::uint64_t line) {
  path_.reset();
  std::vector<const JsonNode*> objects;
  for (const JsonTree* record : records) {
    if (record->problem().empty()) collect_objects(record->root(), objects);
  }
  if (objects.empty()) return;
  const std::string place = fmt::format("{}:{}", name_, line);
  const bool may_be_keyed = objects.size() == 1 ? is_whole : !share_a_key(*objects[0], *objects[1]);
  path_ = find_vector_path(objects, may_be_keyed, request_, place);
  if (!path_) return;
  path_->leads_to_documents = request_.options.documents;
  choose_id_key(objects, place);
}

void JsonRows::choose_id_key(std::span<const JsonNode* const> objects, const std::string& place) {
  const std::string& selector = request_.options.id_field;
  const bool text_may_be_id = request_.role == Role::kCorpus;  // A query's text is not its id.
  FieldTable table{place};
  std::size_t rows = 0;
  bool is_selector_found = false;
  for (const JsonNode* object : objects) {
    walk_rows(*object, *path_, [&](const JsonPlace& row) {
      if (row.vector != nullptr && rows++ < kSampleRows) add_id_candidates(table, row, text_may_be_id);
      is_selector_found = is_selector_found || (!selector.empty() && row.field(selector) != nullptr);
    });
  }
  id_key_ = selector;
  id_field_ = selector;
  // One query may have no id while the next has one, so for queries a missing field is not an error.
  const bool may_be_missing = request_.role == Role::kQueries && !selector.empty() && !table.find(selector);
  if (is_selector_found || table.fields.empty() || may_be_missing) return;
  const auto id = choose_id(table, request_);
  if (id) id_key_ = table.name(*id);
  id_field_ = id_field_name(table, id);
}

const JsonNode* JsonRows::id_at(const JsonPlace& place) const {
  const JsonNode* id = id_key_.empty() ? nullptr : place.field(id_key_);
  if (id != nullptr || !request_.options.id_field.empty() || place.owner == nullptr || place.key) return id;
  for (std::string_view keys = kUsualIdKeys; id == nullptr && !keys.empty();) {
    id = place.owner->find(take_word(keys));
  }
  return id != nullptr ? id : place.record->find("custom_id");
}

std::optional<std::string_view> JsonRows::id_of(const JsonNode& object) const {
  FieldTable table{name_};
  add_id_candidates(table, {.record = &object, .owner = &object}, false);
  const std::string& selector = request_.options.id_field;
  const auto id = selector.empty() ? choose_id(table, request_) : std::nullopt;
  return text_of(object.find(id ? table.name(*id) : selector));
}

void JsonRows::read(const JsonTree& record) {
  if (record.problem().empty()) {
    read_item(record, record.root());
  } else {
    emit_({.problem = record.problem()});
  }
}

void JsonRows::read_item(const JsonTree& tree, const JsonNode& item) {
  if (is_list(item) && !(request_.options.documents && is_vector_list(item))) {
    for (const JsonNode& child : item) read_item(tree, child);
  } else if (item.kind != JsonKind::kObject) {
    emit(tree, {.vector = &item});
  } else if (path_) {
    walk_rows(item, *path_, [&](const JsonPlace& place) { emit(tree, place); });
  } else {
    emit_({.id = id_of(item),
           .problem = describe_absence(item, ""),
           .place = {.record = &item, .owner = &item}});
  }
}

void JsonRows::emit(const JsonTree& tree, const JsonPlace& place) {
  const JsonNode* id = id_at(place);
  JsonRow row{.id = text_of(id), .problem = place.problem, .place = place};
  if (id_key_.empty() && place.key) row.id = place.key;
  if (id != nullptr && id->kind != JsonKind::kNull && !row.id) {
    row.problem = fmt::format("has {} as its id, where a string or number should be", spelling(*id));
  } else if (request_.options.documents && request_.options.id_field.empty() && !row.id &&
             has_an_id_for_each_vector(place)) {
    row.problem =
        "has an id for each of its vectors, so it could be one document or several; if it is one, give "
        "`id_field` none";
  } else if (place.vector != nullptr) {
    row.problem = request_.options.documents && is_list(*place.vector)
                      ? parse_document(tree, *place.vector, row)
                      : parse(tree, *place.vector, row);
  }
  emit_(row);
}

// Like parse(), for a list of vectors.
std::string JsonRows::parse_document(const JsonTree& tree, const JsonNode& vectors, JsonRow& row) {
  document_.clear();
  std::size_t count = 0;
  for (const JsonNode& vector : vectors) {
    JsonRow one;
    if (const std::string problem = parse(tree, vector, one); !problem.empty())
      return fmt::format("has a vector, number {}, that {}", count, problem);
    if (count > 0 && one.values.size() != document_.size() / count)
      return mixed_widths_problem(count, one.values.size(), document_.size() / count);
    document_.insert(document_.end(), one.values.begin(), one.values.end());
    ++count;
  }
  if (count > kMaxVectors) return too_many_vectors_problem(count);
  row.values = document_;
  row.vectors = count;
  return {};
}

// Sets the row's values, or returns its problem.
std::string JsonRows::parse(const JsonTree& tree, const JsonNode& vector, JsonRow& row) {
  switch (vector.kind) {
    case JsonKind::kVector: row.values = tree.values(vector); return {};
    case JsonKind::kString: {
      values_.clear();
      std::string problem = parse_vector_text(vector.text, request_.options.dtype, values_);
      row.values = values_;
      return problem;
    }
    case JsonKind::kObject:
      if (!is_typed_array(vector)) {
        return "has an object, as a sparse vector does, where an array of numbers should be";
      }
      [[fallthrough]];
    case JsonKind::kArray:  // Some databases export numbers in quotes.
      values_.clear();
      for (const JsonNode& item : vector) {
        const auto value =
            item.is_scalar() && vector.value_count == 0 ? parse_number(item.text) : std::nullopt;
        if (!value) return not_a_number(spelling(item), vector.value_count + values_.size());
        values_.push_back(*value);
      }
      row.values = values_;
      return {};
    case JsonKind::kNull: return "is null";
    default: return fmt::format("has {} where an array of numbers should be", spelling(vector).substr(0, 40));
  }
}

}  // namespace hrxdb
