// Turns JSON records into rows: a bare array, an object, or a response or keyed object with many.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/reader.h"
#include "formats/text/json_layout.h"
#include "formats/text/json_tree.h"

namespace hrxdb {

struct JsonRow {
  std::span<const float> values;
  std::optional<std::string_view> id;
  std::string problem;  // Why it has no values, worded to follow "row 7 ".
  JsonPlace place;
};

class JsonRows {
 public:
  using Emit = std::function<void(const JsonRow& row)>;

  JsonRows(std::string name, ReadRequest request, Emit emit)
      : name_{std::move(name)}, request_{std::move(request)}, emit_{std::move(emit)} {}

  // Chooses the keys of the vector and the id from some records, for all that are read until the next call.
  // `is_whole` says that the input has no others. Throws if the choice is open.
  void choose_keys(std::span<const JsonTree* const> records, bool is_whole, std::uint64_t line);
  [[nodiscard]] bool has_keys() const { return path_.has_value(); }
  [[nodiscard]] const std::optional<std::string>& id_field() const { return id_field_; }

  // Emits at least one row.
  void read(const JsonTree& record);

  // The id of an object that holds no vector.
  [[nodiscard]] std::optional<std::string_view> id_of(const JsonNode& object) const;

 private:
  void choose_id_key(std::span<const JsonNode* const> objects, const std::string& place);
  [[nodiscard]] const JsonNode* id_at(const JsonPlace& place) const;
  void read_item(const JsonTree& tree, const JsonNode& item);
  void emit(const JsonTree& tree, const JsonPlace& place);
  std::string parse(const JsonTree& tree, const JsonNode& vector, JsonRow& row);

  std::string name_;
  ReadRequest request_;
  Emit emit_;

  std::optional<JsonPath> path_;
  std::string id_key_ =
      request_.options.id_field;         // If empty, a row's id is its own key or has a usual name.
  std::optional<std::string> id_field_;  // For FileFacts.
  std::vector<float> values_;            // Of a vector that came as a string.
};

}  // namespace hrxdb
