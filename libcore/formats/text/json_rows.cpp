#include "formats/text/json_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "formats/fields/field_choice.h"
#include "formats/fields/field_names.h"
#include "formats/text/numbers.h"

namespace hrxdb {
namespace {

using Kind = JsonNode::Kind;

// What APIs and hrxdb-gather say about a vector. These are never taken for an id.
constexpr std::string_view kRemarkKeys = "model object index row fields";
// For a record that lacks the key which the first ones have.
constexpr std::string_view kUsualIdKeys = "custom_id id _id";
constexpr std::size_t kMaxFields = 1000;

void collect_objects(const JsonNode& item, std::vector<const JsonNode*>& objects) {
  if (item.kind == Kind::kObject) objects.push_back(&item);
  if (!is_list(item)) return;
  for (const JsonNode& child : item) {
    if (objects.size() < kSampleRows) collect_objects(child, objects);
  }
}

// Records with fields have the same keys again. Those that are keyed by id do not.
bool share_a_key(const JsonNode& a, const JsonNode& b) {
  std::size_t tried = 0;
  for (const JsonNode& member : a) {
    if (b.find(member.key) != nullptr) return true;
    if (++tried == kSampleRows) break;
  }
  return false;
}

std::optional<std::string_view> text_of(const JsonNode* id) {
  while (id != nullptr && id->kind == Kind::kObject && id->size == 2) ++id;  // MongoDB's {"$oid": "..."}.
  return id != nullptr && id->is_scalar() && id->kind != Kind::kNull ? std::optional{id->text} : std::nullopt;
}

// The fields that lie beside the vectors of the first rows.
class IdFields {
 public:
  IdFields(std::string place, bool text_may_name) : table_{std::move(place)}, text_may_name_{text_may_name} {
    table_.sample = [this](std::size_t i) { return samples_[i]; };
  }

  void add(const JsonPlace& row) {
    if (rows_++ >= kSampleRows) return;
    row.for_each_field([&](std::string_view name, const JsonNode& value) {
      const bool is_column = row.collection != nullptr && row.owner == row.collection->parent();
      if (name == "index" && is_column && text_of(&value)) {
        add({"index", kind_of(name, value), true}, value.text);  // pandas's, with orient="split".
      } else {
        add({std::string{name}, &value == row.vector ? Field::Kind::kVector : kind_of(name, value)},
            text_of(&value));
      }
    });
    if (row.key) add({"", parse_count(*row.key) ? Field::Kind::kWhole : Field::Kind::kText, true}, row.key);
  }

  [[nodiscard]] const FieldTable& table() const { return table_; }

 private:
  [[nodiscard]] Field::Kind kind_of(std::string_view name, const JsonNode& value) const {
    if (value.kind == Kind::kNull) return Field::Kind::kEmpty;
    // A list is no id, but one that is called "id" should spoil its row rather than be passed over.
    if (!text_of(&value)) return has_word(kUsualIdKeys, name) ? Field::Kind::kOther : Field::Kind::kVector;
    const bool is_text = value.kind == Kind::kString && text_may_name_ && !has_word(kRemarkKeys, name);
    return is_text ? Field::Kind::kText : Field::Kind::kOther;
  }

  void add(const Field& field, std::optional<std::string_view> value) {
    std::vector<Field>& fields = table_.fields;
    const std::size_t i = std::ranges::find(fields, field.name, &Field::name) - fields.begin();
    if (i == kMaxFields) return;
    if (i == fields.size()) {
      fields.push_back(field);
      samples_.emplace_back();
    }
    if (fields[i].kind == Field::Kind::kEmpty || (field.is_index && field.kind == Field::Kind::kText))
      fields[i] = field;
    if (value) samples_[i].emplace_back(*value);
  }

  FieldTable table_;
  bool text_may_name_;
  std::vector<std::vector<std::string>> samples_;
  std::size_t rows_ = 0;
};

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
  if (path_) choose_id_key(objects, place);
}

void JsonRows::choose_id_key(std::span<const JsonNode* const> objects, const std::string& place) {
  const std::string& selector = request_.options.id_field;
  // A query's stray text is not made its name.
  IdFields fields{place, request_.role == Role::kCorpus};
  bool is_selector_found = false;
  for (const JsonNode* object : objects) {
    walk_rows(*object, *path_, [&](const JsonPlace& row) {
      if (row.vector != nullptr) fields.add(row);
      is_selector_found = is_selector_found || (!selector.empty() && row.field(selector) != nullptr);
    });
  }
  id_key_ = selector;
  id_field_ = selector;
  const FieldTable& table = fields.table();
  // One query may go without an id while the next has one.
  if (is_selector_found || table.fields.empty() ||
      (request_.role == Role::kQueries && !selector.empty() && !table.find(selector)))
    return;
  const auto id = choose_id(table, request_);
  if (id) id_key_ = table.fields[*id].name;
  id_field_ = id_field_name(table, id);
}

const JsonNode* JsonRows::id_at(const JsonPlace& place) const {
  const JsonNode* id = id_key_.empty() ? nullptr : place.field(id_key_);
  if (id != nullptr || !request_.options.id_field.empty() || place.owner == nullptr || place.key) return id;
  for (std::string_view keys = kUsualIdKeys; id == nullptr && !keys.empty();)
    id = place.owner->find(take_word(keys));
  return id != nullptr ? id : place.record->find("custom_id");
}

std::optional<std::string_view> JsonRows::id_of(const JsonNode& object) const {
  const JsonPlace place{.record = &object, .owner = &object};
  IdFields fields{name_, false};
  fields.add(place);
  const std::string& selector = request_.options.id_field;
  const auto id = selector.empty() ? choose_id(fields.table(), request_) : std::nullopt;
  return text_of(object.find(id ? fields.table().fields[*id].name : selector));
}

void JsonRows::read(const JsonTree& record) {
  if (record.problem().empty()) {
    read_item(record, record.root());
  } else {
    emit_({.problem = record.problem()});
  }
}

void JsonRows::read_item(const JsonTree& tree, const JsonNode& item) {
  if (is_list(item)) {
    for (const JsonNode& child : item) read_item(tree, child);
  } else if (item.kind != Kind::kObject) {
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
  if (id != nullptr && id->kind != Kind::kNull && !row.id) {
    row.problem = fmt::format("has {} as its id, where a string or number should be", spelling(*id));
  } else if (place.vector != nullptr) {
    row.problem = parse(tree, *place.vector, row);
  }
  emit_(row);
}

// Sets the row's values, or returns its problem.
std::string JsonRows::parse(const JsonTree& tree, const JsonNode& vector, JsonRow& row) {
  switch (vector.kind) {
    case Kind::kVector: row.values = tree.values(vector); return {};
    case Kind::kString: {
      values_.clear();
      std::string problem = parse_vector_text(vector.text, request_.options.dtype, values_);
      row.values = values_;
      return problem;
    }
    case Kind::kObject:
      if (!is_typed_array(vector))
        return "has an object, as a sparse vector does, where an array of numbers should be";
      [[fallthrough]];
    case Kind::kArray:  // Some databases export numbers in quotes.
      values_.clear();
      for (const JsonNode& item : vector) {
        const auto value =
            item.is_scalar() && vector.value_count == 0 ? parse_number(item.text) : std::nullopt;
        if (!value) return not_a_number(spelling(item), vector.value_count + values_.size());
        values_.push_back(*value);
      }
      row.values = values_;
      return {};
    case Kind::kNull: return "is null";
    default: return fmt::format("has {} where an array of numbers should be", spelling(vector).substr(0, 40));
  }
}

}  // namespace hrxdb
