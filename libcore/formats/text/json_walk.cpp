// Follows a path from a JSON record to each of its rows; see json_layout.h.
#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/printing.h"
#include "base/text.h"
#include "formats/fields/field_choice.h"
#include "formats/text/json_layout.h"
#include "formats/text/numbers.h"

namespace hrxdb {
namespace {

using Kind = JsonNode::Kind;

struct Item {
  std::uint64_t index = 0;
  std::size_t position = 0;
  const JsonNode* node = nullptr;
};

// OpenAI numbers the items of a response, and does not promise their order. Where the numbers start again
// from 0, several responses were joined. Returns false if one is missing or repeated.
bool sort_by_index(std::span<Item> items) {
  while (!items.empty()) {
    const std::uint64_t first = items.front().index;
    const auto again = std::ranges::find(items.subspan(1), first, &Item::index);
    const std::span response = items.first(again - items.begin());
    // Among joined responses that are out of order, it is open where each one starts.
    if (again != items.end() && !std::ranges::is_sorted(response, {}, &Item::index)) return false;
    std::ranges::sort(response, {}, &Item::index);
    const auto breaks = [](const Item& a, const Item& b) { return b.index != a.index + 1; };
    if (std::ranges::adjacent_find(response, breaks) != response.end()) return false;
    items = items.subspan(response.size());
  }
  return true;
}

class Walker {
 public:
  Walker(const JsonPath& path, const std::function<void(const JsonPlace&)>& visit)
      : path_{path}, visit_{visit} {}

  void follow(const JsonNode& node, std::string_view keys, const JsonNode* parent, JsonPlace place) const {
    const bool is_keyed =
        node.kind == Kind::kObject && node.size > 1 && !place.key && path_.keyed_at == keys.size();
    if (is_keyed || is_list(node)) {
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
      place.problem = node.kind == Kind::kNull && &node != place.record && place.key
                          ? "is null"
                          : describe_absence(*place.owner, keys);
    }
    visit_(place);
  }

 private:
  void follow_rows(const JsonNode& rows, std::string_view keys, const JsonNode* parent,
                   JsonPlace place) const {
    std::vector<Item> items;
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
    // A list within a row, as in [[0.1, 0.2]], leaves the row where it was.
    JsonCollection collection{rows, parent};
    const bool is_within_row = parent == nullptr && place.collection != nullptr;
    const JsonNode* owner = place.owner;
    for (const Item& item : items) {
      if (!is_within_row) std::tie(place.collection, place.position) = std::pair{&collection, item.position};
      if (!rows.is_array()) place.key = item.node->key;
      place.owner = item.node->kind == Kind::kObject ? item.node : owner;
      follow(*item.node, keys, nullptr, place);
    }
  }

  const JsonPath& path_;
  const std::function<void(const JsonPlace&)>& visit_;
};

}  // namespace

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
      // The "id" around a response's items is the API's, not the user's.
      if (item != nullptr || owner == parent) visit(member.key, item != nullptr ? *item : member);
    }
  }
  // The members of a keyed record are its rows.
  if (owner == nullptr || owner == parent || (key && owner == record)) return;
  for (const JsonNode& member : *owner) visit(member.key, member);
  if (const JsonNode* custom = record->find("custom_id")) visit(custom->key, *custom);
}

void walk_rows(const JsonNode& object, const JsonPath& path,
               const std::function<void(const JsonPlace&)>& visit) {
  Walker{path, visit}.follow(object, path.keys, nullptr, {.record = &object, .owner = &object});
}

std::string describe_absence(const JsonNode& object, std::string_view path) {
  for (const std::string_view key : {"error.message", "response.body.error.message", "error"}) {
    const JsonNode* error = object.find(key);
    if (error == nullptr || error->kind != Kind::kString) continue;
    std::string problem = "is an error response: ";
    append_json_string(problem, error->text.substr(0, 400));
    return problem;
  }
  if (object.find("columns") != nullptr && object.find("data") != nullptr)
    return R"(is a data frame saved with orient="split", where orient="records" is needed)";
  FieldTable members;
  for (const JsonNode& member : object) members.fields.push_back({std::string{member.key}});
  return fmt::format("has no {}; {}", path.empty() ? R"("vector" or "embedding")" : excerpt(path),
                     members.fields.empty() ? "it is empty" : "its keys are " + members.list_all());
}

}  // namespace hrxdb
