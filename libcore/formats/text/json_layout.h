// Works out where the vectors lie in JSON records, and walks from a record to each of them.
//
// A record may hold one row or many: in a list, as an API's response does, or in an object that has a key for
// each, as pandas, LlamaIndex and LangChain write. A path names the keys on the way, and passes through
// either.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "formats/reader.h"
#include "formats/text/json_tree.h"

namespace hrxdb {

struct JsonPath {
  std::string keys;  // Joined by dots.
  // If an object on the way has a key for each row: how much of `keys` is left on reaching it.
  std::optional<std::size_t> keyed_at;
};

// Whether an array holds vectors or records, rather than being one spoiled vector.
bool is_list(const JsonNode& node);
// Whether it is an object like {"0": 0.1, "1": 0.2}, which is how JavaScript writes a Float32Array.
bool is_typed_array(const JsonNode& node);

// Chooses among the fields of a few objects. Returns nothing if they have no vector, and throws if the choice
// is open. `place` opens any message.
std::optional<JsonPath> find_vector_path(std::span<const JsonNode* const> objects, bool may_be_keyed,
                                         const ReadRequest& request, const std::string& place);

// A list or keyed object of rows. The members beside it that have an item for each row are columns.
class JsonCollection {
 public:
  JsonCollection(const JsonNode& rows, const JsonNode* parent) : rows_{rows}, parent_{parent} {}

  [[nodiscard]] const JsonNode* parent() const { return parent_; }
  // The item of a member of the parent for one row, or null if the member is not a column.
  const JsonNode* cell(const JsonNode& member, std::size_t position, std::string_view key);

 private:
  const JsonNode& rows_;
  const JsonNode* parent_;
  std::map<const JsonNode*, JsonItems> lists_;
  std::map<const JsonNode*, std::unordered_map<std::string_view, const JsonNode*>> objects_;
};

// Where one row lies in its record.
struct JsonPlace {
  const JsonNode* record = nullptr;  // The outermost object, if there is one.
  const JsonNode* owner = nullptr;   // The object that stands for the row.
  const JsonNode* vector = nullptr;  // Null if the path leads nowhere; `problem` then says why.
  std::string problem;
  JsonCollection* collection = nullptr;  // The innermost that holds the row, if any,
  std::size_t position = 0;              // the row's place in it,
  std::optional<std::string_view> key;   // and its key.

  // The row's value in a column, or else in its owner, or else in the record.
  [[nodiscard]] const JsonNode* field(std::string_view path) const;
  // Calls visit(name, value) for the columns and the members of the owner.
  void for_each_field(const std::function<void(std::string_view name, const JsonNode& value)>& visit) const;
};

// Calls visit for each row of the object, in order. There is at least one.
void walk_rows(const JsonNode& object, const JsonPath& path,
               const std::function<void(const JsonPlace&)>& visit);

// Why an object has nothing at `path`, worded to follow "row 7 ". An API that failed says why.
std::string describe_absence(const JsonNode& object, std::string_view path);

}  // namespace hrxdb
