// Chooses the path to the vector from a sample of JSON records, and follows that path in every record.
#include "formats/text/json_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/printing.h"
#include "base/text.h"
#include "formats/documents.h"
#include "formats/fields/field_names.h"
#include "formats/text/numbers.h"

namespace hrxdb {
namespace {

constexpr std::size_t kMaxFields = 1000;
constexpr std::size_t kMaxPathBytes = 1000;

bool holds_numbers(const JsonNode& node) {
  return std::any_of(&node, &node + node.size, [](const JsonNode& part) { return part.value_count > 0; });
}

bool is_sparse(const JsonNode& object) {
  const JsonNode* indices = object.find("indices");
  if (indices != nullptr) return indices->value_count > 0;
  return object.size > 1 && std::all_of(&object + 1, &object + object.size, [](const JsonNode& member) {
           return member.kind == JsonKind::kNumber;
         });
}

// Whether the object's keys are the ids of rows, rather than the names of one row's fields. It goes by the
// majority of the keys, because a vocabulary may well include the words "id" and "vector".
bool is_keyed(const JsonNode& object, std::size_t fewest_rows) {
  std::size_t members = 0;
  std::size_t rows = 0;
  std::size_t field_names = 0;
  for (const JsonNode& member : object) {
    if (member.is_scalar() && member.kind != JsonKind::kNull && names_id(member.key)) return false;
    ++members;
    const bool is_printed =
        member.kind == JsonKind::kString && (member.text.starts_with('[') || names_vector(object.key));
    const bool is_dense = holds_numbers(member) && !(member.kind == JsonKind::kObject && is_sparse(member));
    rows += is_dense || is_printed || member.kind == JsonKind::kNull ? 1 : 0;
    const bool is_numbered = std::ranges::any_of(member.key, is_digit);  // Such as "vec1".
    field_names += !is_numbered && (mentions_vector(member.key) || names_metadata(member.key)) ? 1 : 0;
    if (members == kMaxFields) break;
  }
  return rows >= fewest_rows && 2 * rows > members && 2 * field_names < members;
}

// Lists the paths in some records that could lead to the vector, as fields for choose_vector().
class FieldCollector {
 public:
  FieldCollector(bool may_be_keyed, std::size_t records) : may_be_keyed_{may_be_keyed}, records_{records} {}

  FieldTable table;

  // If the path has passed through a keyed object, `keyed` is the length that it had there.
  void collect(const JsonNode& node, const std::string& path, std::optional<std::size_t> keyed) {
    if (path.size() > kMaxPathBytes) return;
    if (is_list(node)) {
      // The items of a list are already rows, so none of them can be a keyed object.
      const bool before = std::exchange(may_be_keyed_, false);
      collect_rows(node, path, keyed);
      may_be_keyed_ = before;
    } else if (node.kind != JsonKind::kObject) {
      add(path, kind_of(node), node, keyed);
    } else if (names_vector(path) && is_typed_array(node)) {
      add(path, FieldKind::kVector, node, keyed);
    } else if (!path.empty() && is_sparse(node)) {
      add(path, mentions_vector(path) || holds_numbers(node) ? FieldKind::kSparse : FieldKind::kOther, node,
          keyed);
    } else if (may_be_keyed_ && !keyed && is_keyed(node, records_ > 1 && path.empty() ? 1 : 2)) {
      collect_rows(node, path, path.size());
    } else {
      if (names_vector(path) && !holds_numbers(node)) add(path, FieldKind::kOther, node, keyed);
      for (const JsonNode& member : node) {
        collect(member, fmt::format("{}{}{}", path, path.empty() ? "" : ".", member.key), keyed);
      }
    }
  }

  [[nodiscard]] JsonPath path(std::size_t i) const {
    const std::string& keys = table.name(i);
    if (!keyed_[i]) return {keys};
    const std::size_t passed = *keyed_[i] == 0 ? 0 : *keyed_[i] + 1;  // Including the dot after it.
    return {keys, keys.size() - std::min(passed, keys.size())};
  }

 private:
  static FieldKind kind_of(const JsonNode& node) {
    if (node.kind == JsonKind::kNull) return FieldKind::kEmpty;
    if (node.value_count > 0) return FieldKind::kVector;
    // An empty list, or one of strings, stays a candidate if it has a vector's name. The row then reports it.
    if (node.is_array()) return names_vector(node.key) ? FieldKind::kEmpty : FieldKind::kOther;
    if (node.kind != JsonKind::kString) return FieldKind::kOther;
    if (is_sparse_text(node.text)) return FieldKind::kSparse;
    return is_printed_vector(node.text) ? FieldKind::kVector : FieldKind::kText;
  }

  void collect_rows(const JsonNode& rows, const std::string& path, std::optional<std::size_t> keyed) {
    std::size_t count = 0;
    for (const JsonNode& row : rows) {
      collect(row, path, keyed);
      if (++count == kSampleRows) break;
    }
  }

  void add(const std::string& path, FieldKind kind, const JsonNode& node, std::optional<std::size_t> keyed) {
    if (kind < FieldKind::kSparse && !mentions_vector(path)) return;
    const std::size_t i = std::ranges::find(table.fields, path, &Field::name) - table.fields.begin();
    if (i == table.fields.size()) {
      if (i >= (names_vector(path) ? 2 : 1) * kMaxFields) return;
      table.fields.push_back({path, kind});
      keyed_.push_back(keyed);
    }
    Field& field = table.fields[i];
    field.kind = std::max(field.kind, kind);
    if (kind == FieldKind::kText && field.sample.size() < kSampleRows) field.sample.emplace_back(node.text);
  }

  bool may_be_keyed_;
  std::size_t records_;
  std::vector<std::optional<std::size_t>> keyed_;
};

// Resolves `vector_field`, which may be a whole path, the end of one, or the number of a top-level key.
std::string selected_keys(const JsonNode& object, const FieldTable& table, const ReadRequest& request) {
  // Accept jq's spelling too, as in ".data[].embedding".
  std::string keys = request.options.vector_field;
  for (std::size_t at = 0; (at = keys.find("[]")) != std::string::npos;) keys.erase(at, 2);
  keys.erase(0, keys.find_first_not_of('.'));
  if (object.find(keys) != nullptr) return keys;
  for (const Field& field : table.fields) {
    if (lower_case(field.name).ends_with("." + lower_case(keys))) return field.name;
  }
  if (!parse_count(keys)) return keys;
  const FieldTable members = keys_as_fields(object, table.place);
  return members.name(members.select(keys, request.vector_option()));
}

struct IndexedItem {
  std::uint64_t index = 0;  // From its "index" key, or else its position.
  std::size_t position = 0;
  const JsonNode* node = nullptr;
};

// OpenAI gives each item of a response an "index", and does not promise to send them in order. Where the
// numbers start again, several responses were joined. Returns false if a number is missing or repeated.
bool sort_by_index(std::span<IndexedItem> items) {
  while (!items.empty()) {
    const std::uint64_t first = items.front().index;
    const auto again = std::ranges::find(items.subspan(1), first, &IndexedItem::index);
    const std::span response = items.first(again - items.begin());
    // If joined responses are also out of order, there is no telling where each one starts.
    if (again != items.end() && !std::ranges::is_sorted(response, {}, &IndexedItem::index)) return false;
    std::ranges::sort(response, {}, &IndexedItem::index);
    const auto breaks = [](const IndexedItem& a, const IndexedItem& b) { return b.index != a.index + 1; };
    if (std::ranges::adjacent_find(response, breaks) != response.end()) return false;
    items = items.subspan(response.size());
  }
  return true;
}

// Whether several vectors lie under a key for one, such as "embedding", in a record that has one id. Under a
// plural key they are the rows of an API's response, and the id is that of the response.
bool is_named_document(const JsonNode& vectors, const JsonNode* record) {
  const JsonNode* id = record != nullptr ? record->find("id") : nullptr;
  return id != nullptr && id->is_scalar() && has_word("embedding vector", vectors.key) &&
         JsonItems{vectors}.size() > 1;
}

class RowWalker {
 public:
  RowWalker(const JsonPath& path, const std::function<void(const JsonPlace&)>& visit)
      : path_{path}, visit_{visit} {}

  void follow(const JsonNode& node, std::string_view keys, const JsonNode* parent, JsonPlace place) const {
    const bool is_keyed =
        node.kind == JsonKind::kObject && node.size > 1 && !place.key && path_.keyed_at == keys.size();
    const bool has_vectors = keys.empty() && is_vector_list(node);
    if (has_vectors && !path_.leads_to_documents && is_named_document(node, parent)) {
      place.problem = several_vectors_problem(JsonItems{node}.size());
      visit_(place);
      return;
    }
    if (is_keyed || (is_list(node) && !(has_vectors && path_.leads_to_documents))) {
      follow_rows(node, keys, parent, std::move(place));
      return;
    }
    if (keys.empty()) {
      place.vector = &node;
    } else if (const JsonNode* indices = node.find("indices");
               indices != nullptr && indices->value_count > 0 && has_word("values", keys)) {
      place.problem = kSparseProblem;
    } else if (const JsonNode* member = node.step(keys)) {
      const JsonNode* id = node.find("id");
      if (id != nullptr && id->is_scalar() && place.owner->find("id") == nullptr) place.owner = &node;
      follow(*member, keys, &node, std::move(place));
      return;
    } else {
      place.problem = node.kind == JsonKind::kNull && &node != place.record && place.key
                          ? "is null"
                          : describe_absence(*place.owner, keys);
    }
    visit_(place);
  }

 private:
  void follow_rows(const JsonNode& rows, std::string_view keys, const JsonNode* parent,
                   JsonPlace place) const {
    std::vector<IndexedItem> items;
    for (const JsonNode& item : rows) {
      const JsonNode* index = rows.key == "data" && rows.is_array() ? item.find("index") : nullptr;
      items.push_back({(index != nullptr ? parse_count(index->text) : std::nullopt).value_or(items.size()),
                       items.size(), &item});
    }
    if (!sort_by_index(items)) {
      place.problem = "has items whose \"index\" skips or repeats a number, so their order is unknown";
      visit_(place);
      return;
    }
    // An extra pair of brackets within a row, as in [[0.1, 0.2]], does not change the row's position.
    JsonCollection collection{rows, parent};
    const bool is_within_row = parent == nullptr && place.collection != nullptr;
    const JsonNode* owner = place.owner;
    for (const IndexedItem& item : items) {
      if (!is_within_row) std::tie(place.collection, place.position) = std::pair{&collection, item.position};
      if (!rows.is_array()) place.key = item.node->key;
      place.owner = item.node->kind == JsonKind::kObject ? item.node : owner;
      follow(*item.node, keys, nullptr, place);
    }
  }

  const JsonPath& path_;
  const std::function<void(const JsonPlace&)>& visit_;
};

}  // namespace

FieldTable keys_as_fields(const JsonNode& object, std::string place) {
  FieldTable table{std::move(place)};
  for (const JsonNode& member : object) table.fields.push_back({std::string{member.key}});
  return table;
}

bool is_list(const JsonNode& node) {
  if (node.kind != JsonKind::kArray || node.value_count > 0) return false;
  bool holds_records = false;
  for (const JsonNode& child : node) {
    if (child.kind == JsonKind::kNumber || child.kind == JsonKind::kString) return false;
    holds_records |= !child.is_scalar();
  }
  return holds_records;
}

bool is_vector_list(const JsonNode& node) {
  if (!is_list(node)) return false;
  for (const JsonNode& child : node) {
    if (child.value_count > 0) return true;
    if (child.kind == JsonKind::kObject || is_list(child)) return false;
  }
  return true;
}

bool is_typed_array(const JsonNode& node) {
  std::uint64_t position = 0;
  for (const JsonNode& member : node) {
    if (member.kind != JsonKind::kNumber || parse_count(member.key) != position++) return false;
  }
  return position > 0;
}

std::optional<JsonPath> find_vector_path(std::span<const JsonNode* const> objects, bool may_be_keyed,
                                         const ReadRequest& request, const std::string& place) {
  FieldCollector collector{may_be_keyed, objects.size()};
  for (const JsonNode* object : objects) collector.collect(*object, "", {});
  FieldTable& table = collector.table;
  table.place = place;
  if (request.options.vector_field.empty()) {
    const auto field = choose_vector(table, request);
    return field ? std::optional{collector.path(*field)} : std::nullopt;
  }
  const std::string keys = selected_keys(*objects.front(), table, request);
  const FieldList found = table.where([&](std::size_t i) {
    const Field& field = table.fields[i];
    return equal_but_for_case(field.name, keys) ||
           (field.kind == FieldKind::kVector && field.name.starts_with(keys + ".") &&
            !names_metadata(field.name));
  });
  return found.size() == 1 ? collector.path(found.front()) : JsonPath{keys};
}

const JsonNode* JsonCollection::cell(const JsonNode& member, std::size_t position, std::string_view key) {
  if (&member == &rows_ || member.is_scalar() || member.is_array() != rows_.is_array()) return nullptr;
  if (member.is_array()) {
    const JsonItems& items = lists_.try_emplace(&member, member).first->second;
    return items.size() == lists_.try_emplace(&rows_, rows_).first->second.size() ? &items[position]
                                                                                  : nullptr;
  }
  const auto [column, is_new] = objects_.try_emplace(&member);
  if (is_new) {
    for (const JsonNode& item : member) column->second.emplace(item.key, &item);
  }
  const auto found = column->second.find(key);
  return found == column->second.end() ? nullptr : found->second;
}

const JsonNode* JsonPlace::field(std::string_view path) const {
  const JsonNode* parent = collection != nullptr ? collection->parent() : nullptr;
  if (const JsonNode* own = owner != nullptr && owner != parent ? owner->find(path) : nullptr) return own;
  if (std::string_view rest = path;
      const JsonNode* member = parent != nullptr ? parent->step(rest) : nullptr) {
    const JsonNode* item = collection->cell(*member, position, key.value_or(""));
    if (item != nullptr) return rest.empty() ? item : item->find(rest);
    if (const JsonNode* shared = parent->find(path)) return shared;
  }
  return record != nullptr ? record->find(path) : nullptr;
}

void JsonPlace::for_each_field(const std::function<void(std::string_view, const JsonNode&)>& visit) const {
  const JsonNode* parent = collection != nullptr ? collection->parent() : nullptr;
  if (parent != nullptr) {
    for (const JsonNode& member : *parent) {
      const JsonNode* item = collection->cell(member, position, key.value_or(""));
      // Other siblings are left out if the rows are objects: the "id" next to a response's "data"
      // is the API's.
      if (item != nullptr || owner == parent) visit(member.key, item != nullptr ? *item : member);
    }
  }
  // The members of a keyed record are rows, not fields.
  if (owner == nullptr || owner == parent || (key && owner == record)) return;
  for (const JsonNode& member : *owner) visit(member.key, member);
  if (const JsonNode* custom = record->find("custom_id")) visit(custom->key, *custom);
}

void JsonPlace::for_each_column(const std::function<void(std::string_view, const JsonNode&)>& visit) const {
  const std::function<void(std::string_view, const JsonNode&)> offer = [&](std::string_view name,
                                                                           const JsonNode& value) {
    if (std::less{}(vector, &value) || !std::less{}(vector, &value + value.size)) return visit(name, value);
    if (&value == vector || value.kind != JsonKind::kObject) return;
    for (const JsonNode& member : value) offer(fmt::format("{}.{}", name, member.key), member);
  };
  const bool has_siblings = collection != nullptr && owner == collection->parent();
  for_each_field([&](std::string_view name, const JsonNode& value) {
    // A list or object next to the rows that is not a column would be repeated for every row.
    const bool is_shared = has_siblings && value.key.data() == name.data();
    if (!is_shared || value.is_scalar()) offer(name, value);
  });
}

void walk_rows(const JsonNode& object, const JsonPath& path,
               const std::function<void(const JsonPlace&)>& visit) {
  RowWalker{path, visit}.follow(object, path.keys, nullptr, {.record = &object, .owner = &object});
}

std::string describe_absence(const JsonNode& object, std::string_view path) {
  for (const std::string_view key : {"error.message", "response.body.error.message", "error"}) {
    const JsonNode* error = object.find(key);
    if (error == nullptr || error->kind != JsonKind::kString) continue;
    std::string problem = "is an error response: ";
    append_json_string(problem, error->text.substr(0, 400));
    return problem;
  }
  if (object.find("columns") != nullptr && object.find("data") != nullptr) {
    return R"(is a data frame saved with orient="split", where orient="records" is needed)";
  }
  const FieldTable members = keys_as_fields(object);
  return fmt::format("has no {}; {}", path.empty() ? R"("vector" or "embedding")" : excerpt(path),
                     members.fields.empty() ? "it is empty" : "its keys are " + members.list_all());
}

}  // namespace hrxdb
