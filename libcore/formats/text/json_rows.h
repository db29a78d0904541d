// Finds the vectors and ids in a JSON record: a bare array, an object, or an API's response with many.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/field_choice.h"
#include "formats/text/json_splitter.h"
#include "formats/text/json_tree.h"

namespace hrxdb {

struct JsonRow {
  std::span<const float> values;
  std::optional<std::string_view> id;
  std::string problem;  // Why it has no values, worded to follow "row 7 ".
};

// The first record with a vector settles which key holds it, and later ones must use the same. Queries
// may also use any of the usual keys, line by line.
class JsonRows {
 public:
  using Emit = std::function<void(const JsonRow& row)>;

  JsonRows(std::string name, ReadRequest request, JsonSource source, Emit emit);

  // While a row is emitted: the outermost object that holds it, or null. A query's keys are there. One that
  // is like a corpus row has neither values nor a problem.
  [[nodiscard]] const JsonNode* object() const { return object_; }

  // Emits at least one row. Throws only where the choice of a key is open or the request's is absent.
  void read(const JsonTree& record, std::uint64_t line);

  // While a row is emitted: the value at `path` in the object that gives its id, or else in the outermost.
  [[nodiscard]] const JsonNode* field(std::string_view path) const;

 private:
  void read_item(const JsonNode& item);
  void read_object(const JsonNode& object);
  void follow(const JsonNode& node, std::string_view path, const JsonNode& owner, const JsonNode* id);
  void follow_list(const JsonNode& list, std::string_view path, const JsonNode& owner);
  void emit_vector(const JsonNode& node, const JsonNode* id);
  void emit_problem(std::string problem, const JsonNode* id);

  std::string vector_path(const JsonNode& object);
  std::string choose_path(std::span<const Field> fields);
  const JsonNode* id_of(const JsonNode& owner);
  void settle_id_key(const JsonNode& owner, const JsonNode& vector);
  std::string check_query_keys(const JsonNode& object, std::string_view path);
  [[nodiscard]] std::string place() const { return name_ + ":" + std::to_string(line_); }

  std::string name_;
  ReadRequest request_;
  JsonSource source_;
  Emit emit_;

  std::string vector_path_;
  std::optional<std::string> id_key_;  // Once settled; empty if ids go by their usual names or are absent.
  std::vector<std::string> unknown_keys_;

  const JsonTree* tree_ = nullptr;
  const JsonNode* object_ = nullptr;  // The outermost object of the item that is being read.
  const JsonNode* owner_ = nullptr;   // The innermost that stands for the row.
  std::uint64_t line_ = 0;
  std::vector<float> values_;  // Of a vector that came as a string.
};

}  // namespace hrxdb
