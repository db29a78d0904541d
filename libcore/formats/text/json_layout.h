// Finds where the vectors are in JSON records, and visits each of them.
//
// A record may hold one row or many. Many rows come as a list, as in {"data": [{"embedding": [...]}, ...]},
// or as a keyed object, whose keys are the ids: {"a": [...], "b": [...]}. A path names the fields on the way
// to the vector and passes through lists and keyed objects, so the first example has
// the path "data.embedding".
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "formats/fields/field_choice.h"
#include "formats/reader.h"
#include "formats/text/json_tree.h"

namespace hrxdb {

struct JsonPath {
  std::string keys;  // The field names, joined by dots.
  // If the path passes through a keyed object, the length of the part of `keys` that comes after it.
  std::optional<std::size_t> keyed_at;
  bool leads_to_documents = false;  // Whether a list of vectors at its end is one row.
};

// Whether the node is an array of vectors or records, as opposed to one vector with an invalid value.
bool is_list(const JsonNode& node);
// Whether the node is an array of vectors, as opposed to one of records or of such arrays.
bool is_vector_list(const JsonNode& node);
// Whether it is an object like {"0": 0.1, "1": 0.2}, which is how JavaScript writes a Float32Array.
bool is_typed_array(const JsonNode& node);

// An object's keys as a table, so that they can be chosen among, or listed in a message.
FieldTable keys_as_fields(const JsonNode& object, std::string place = {});

// Chooses the vector's path from a sample of objects. Returns nothing if they have no vector, and throws if
// several fields could be it. Messages start with `place`.
std::optional<JsonPath> find_vector_path(std::span<const JsonNode* const> objects, bool may_be_keyed,
                                         const ReadRequest& request, const std::string& place);

// A list or keyed object of rows. Its siblings that have one item per row are its columns, as "ids" is in
// {"ids": ["a", "b"], "embeddings": [[...], [...]]}.
class JsonCollection {
 public:
  JsonCollection(const JsonNode& rows, const JsonNode* parent) : rows_{rows}, parent_{parent} {}

  [[nodiscard]] const JsonNode* parent() const { return parent_; }
  // Returns one row's item in `member`, a sibling of the rows. Returns null if that is not a column.
  const JsonNode* cell(const JsonNode& member, std::size_t position, std::string_view key);

 private:
  const JsonNode& rows_;
  const JsonNode* parent_;
  std::map<const JsonNode*, JsonItems> lists_;
  std::map<const JsonNode*, std::unordered_map<std::string_view, const JsonNode*>> objects_;
};

// Where one row is within its record.
struct JsonPlace {
  const JsonNode* record = nullptr;  // The outermost object, if there is one.
  const JsonNode* owner = nullptr;   // The object that holds the row's own fields, such as its id.
  const JsonNode* vector = nullptr;  // Null if the path leads nowhere; `problem` then says why.
  std::string problem;
  JsonCollection* collection = nullptr;  // The innermost collection that holds the row, if any.
  std::size_t position = 0;              // The row's index in that collection.
  std::optional<std::string_view> key;   // The row's key, if it is in a keyed object.

  // Looks for a field in the row's owner, then in the collection's columns, and then in the record.
  [[nodiscard]] const JsonNode* field(std::string_view path) const;
  // Calls visit(name, value) for the row's item in each column, and for each member of its owner.
  void for_each_field(const std::function<void(std::string_view name, const JsonNode& value)>& visit) const;
  // The same for all but the vector. The fields next to a nested vector have names such as "data.text".
  void for_each_column(const std::function<void(std::string_view name, const JsonNode& value)>& visit) const;
};

// Calls visit for each row of the object, in order, and always at least once.
void walk_rows(const JsonNode& object, const JsonPath& path,
               const std::function<void(const JsonPlace&)>& visit);

// Explains why an object has nothing at `path`, worded to follow "row 7 ". It quotes an API's error message.
std::string describe_absence(const JsonNode& object, std::string_view path);

}  // namespace hrxdb
