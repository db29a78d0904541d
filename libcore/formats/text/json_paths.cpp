// Lists the fields of JSON objects that could be the vector, for the choice that all formats share.
#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "formats/fields/field_choice.h"
#include "formats/fields/field_names.h"
#include "formats/text/json_layout.h"
#include "formats/text/numbers.h"

namespace hrxdb {
namespace {

using Kind = JsonNode::Kind;

constexpr std::size_t kMaxFields = 1000;
constexpr std::size_t kMaxPathBytes = 1000;

bool holds_numbers(const JsonNode& node) {
  return std::any_of(&node, &node + node.size, [](const JsonNode& part) { return part.value_count > 0; });
}

bool is_sparse(const JsonNode& object) {
  const JsonNode* indices = object.find("indices");
  if (indices != nullptr) return indices->value_count > 0;
  return object.size > 1 && std::all_of(&object + 1, &object + object.size,
                                        [](const JsonNode& member) { return member.kind == Kind::kNumber; });
}

// Whether the keys are the ids of rows, rather than the names of a row's fields. A vocabulary has the words
// "id" and "vector" too, so it is the majority that counts.
bool is_keyed(const JsonNode& object, std::size_t fewest_rows) {
  std::size_t members = 0;
  std::size_t rows = 0;
  std::size_t field_names = 0;
  for (const JsonNode& member : object) {
    if (member.is_scalar() && member.kind != Kind::kNull && names_id(member.key)) return false;
    ++members;
    const bool is_printed =
        member.kind == Kind::kString && (member.text.starts_with('[') || names_vector(object.key));
    const bool is_dense = holds_numbers(member) && !(member.kind == Kind::kObject && is_sparse(member));
    rows += is_dense || is_printed || member.kind == Kind::kNull ? 1 : 0;
    const bool is_numbered = std::ranges::any_of(member.key, is_digit);  // Such as "vec1".
    field_names += !is_numbered && (mentions_vector(member.key) || names_metadata(member.key)) ? 1 : 0;
    if (members == kMaxFields) break;
  }
  return rows >= fewest_rows && 2 * rows > members && 2 * field_names < members;
}

class FieldCollector {
 public:
  FieldCollector(bool may_be_keyed, std::size_t records) : may_be_keyed_{may_be_keyed}, records_{records} {}

  // `keyed` is the length of the path to a keyed object on the way.
  void collect(const JsonNode& node, const std::string& path, std::optional<std::size_t> keyed) {
    if (path.size() > kMaxPathBytes) return;
    if (is_list(node)) {
      // The items of a list are rows already, so their keys are names.
      const bool before = std::exchange(may_be_keyed_, false);
      collect_rows(node, path, keyed);
      may_be_keyed_ = before;
    } else if (node.kind != Kind::kObject) {
      add(path, kind_of(node), node, keyed);
    } else if (names_vector(path) && is_typed_array(node)) {
      add(path, Field::Kind::kVector, node, keyed);
    } else if (!path.empty() && is_sparse(node)) {
      add(path, mentions_vector(path) || holds_numbers(node) ? Field::Kind::kSparse : Field::Kind::kOther,
          node, keyed);
    } else if (may_be_keyed_ && !keyed && is_keyed(node, records_ > 1 && path.empty() ? 1 : 2)) {
      collect_rows(node, path, path.size());
    } else {
      if (names_vector(path) && !holds_numbers(node)) add(path, Field::Kind::kOther, node, keyed);
      for (const JsonNode& member : node) {
        collect(member, fmt::format("{}{}{}", path, path.empty() ? "" : ".", member.key), keyed);
      }
    }
  }

  [[nodiscard]] FieldTable table(const std::string& place) const {
    return {place, fields_, [this](std::size_t i) { return samples_[i]; }};
  }

  [[nodiscard]] JsonPath path(std::size_t i) const {
    const std::string& keys = fields_[i].name;
    if (!keyed_[i]) return {keys};
    const std::size_t passed = *keyed_[i] == 0 ? 0 : *keyed_[i] + 1;  // With the dot.
    return {keys, keys.size() - std::min(passed, keys.size())};
  }

 private:
  static Field::Kind kind_of(const JsonNode& node) {
    if (node.kind == Kind::kNull) return Field::Kind::kEmpty;
    if (node.value_count > 0) return Field::Kind::kVector;
    // The reader of the row says what is wrong with an empty list, or one of strings.
    if (node.is_array()) return names_vector(node.key) ? Field::Kind::kEmpty : Field::Kind::kOther;
    if (node.kind != Kind::kString) return Field::Kind::kOther;
    if (is_sparse_text(node.text)) return Field::Kind::kSparse;
    return is_printed_vector(node.text) ? Field::Kind::kVector : Field::Kind::kText;
  }

  void collect_rows(const JsonNode& rows, const std::string& path, std::optional<std::size_t> keyed) {
    std::size_t count = 0;
    for (const JsonNode& row : rows) {
      collect(row, path, keyed);
      if (++count == kSampleRows) break;
    }
  }

  void add(const std::string& path, Field::Kind kind, const JsonNode& node,
           std::optional<std::size_t> keyed) {
    if (kind < Field::Kind::kSparse && !mentions_vector(path)) return;
    const std::size_t i = std::ranges::find(fields_, path, &Field::name) - fields_.begin();
    if (i == fields_.size()) {
      if (i >= (names_vector(path) ? 2 : 1) * kMaxFields) return;
      fields_.push_back({path, kind});
      keyed_.push_back(keyed);
      samples_.emplace_back();
    }
    fields_[i].kind = std::max(fields_[i].kind, kind);
    if (kind == Field::Kind::kText && samples_[i].size() < kSampleRows) samples_[i].emplace_back(node.text);
  }

  bool may_be_keyed_;
  std::size_t records_;
  std::vector<Field> fields_;
  std::vector<std::optional<std::size_t>> keyed_;
  std::vector<std::vector<std::string>> samples_;
};

// The key that an option names: by its whole path, by the end of it, or by its number among the members.
std::string selected_keys(const JsonNode& object, const FieldTable& table, const ReadRequest& request) {
  // Lists need no mark in a path, but jq's "data[].embedding" is what people know.
  std::string keys = request.options.vector_field;
  for (std::size_t at = 0; (at = keys.find("[]")) != std::string::npos;) keys.erase(at, 2);
  keys.erase(0, keys.find_first_not_of('.'));
  if (object.find(keys) != nullptr) return keys;
  for (const Field& field : table.fields) {
    if (lower_case(field.name).ends_with("." + lower_case(keys))) return field.name;
  }
  if (!parse_count(keys)) return keys;
  FieldTable members{table.place};
  for (const JsonNode& member : object) members.fields.push_back({std::string{member.key}});
  return members.fields[members.select(keys, request.vector_option())].name;
}

}  // namespace

bool is_list(const JsonNode& node) {
  if (node.kind != Kind::kArray || node.value_count > 0) return false;
  bool holds_records = false;
  for (const JsonNode& child : node) {
    if (child.kind == Kind::kNumber || child.kind == Kind::kString) return false;
    holds_records |= !child.is_scalar();
  }
  return holds_records;
}

bool is_typed_array(const JsonNode& node) {
  std::uint64_t position = 0;
  for (const JsonNode& member : node) {
    if (member.kind != Kind::kNumber || parse_count(member.key) != position++) return false;
  }
  return position > 0;
}

std::optional<JsonPath> find_vector_path(std::span<const JsonNode* const> objects, bool may_be_keyed,
                                         const ReadRequest& request, const std::string& place) {
  FieldCollector collector{may_be_keyed, objects.size()};
  for (const JsonNode* object : objects) collector.collect(*object, "", {});
  const FieldTable table = collector.table(place);
  if (request.options.vector_field.empty()) {
    const auto field = choose_vector(table, request);
    return field ? std::optional{collector.path(*field)} : std::nullopt;
  }
  const std::string keys = selected_keys(*objects.front(), table, request);
  const FieldList found = table.where([&](std::size_t i) {
    const Field& field = table.fields[i];
    return equal_but_for_case(field.name, keys) ||
           (field.kind == Field::Kind::kVector && field.name.starts_with(keys + ".") &&
            !names_metadata(field.name));
  });
  return found.size() == 1 ? collector.path(found.front()) : JsonPath{keys};
}

}  // namespace hrxdb
