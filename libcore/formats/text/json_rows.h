// Extracts rows, each with its values and id, from parsed JSON records. Corpora and queries both use it.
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
  std::size_t vectors = 1;  // For a document, how many vectors of one length `values` holds.
};

class JsonRows {
 public:
  using RowHandler = std::function<void(const JsonRow& row)>;

  JsonRows(std::string name, ReadRequest request, RowHandler emit)
      : name_{std::move(name)}, request_{std::move(request)}, emit_{std::move(emit)} {}

  // Chooses the vector's and the id's keys from a sample of records. They apply until the next call.
  // `is_whole` says that the input has no other records. Throws if the choice is ambiguous.
  void choose_keys(std::span<const JsonTree* const> records, bool is_whole, std::uint64_t line);
  [[nodiscard]] bool has_keys() const { return path_.has_value(); }
  [[nodiscard]] const std::optional<std::string>& id_field() const { return id_field_; }

  // Passes each of the record's rows to the handler. A record with no vector gives one row with a problem.
  void read(const JsonTree& record);

  // The id of an object that holds no vector.
  [[nodiscard]] std::optional<std::string_view> id_of(const JsonNode& object) const;

 private:
  void choose_id_key(std::span<const JsonNode* const> objects, const std::string& place);
  [[nodiscard]] const JsonNode* id_at(const JsonPlace& place) const;
  void read_item(const JsonTree& tree, const JsonNode& item);
  void emit(const JsonTree& tree, const JsonPlace& place);
  std::string parse(const JsonTree& tree, const JsonNode& vector, JsonRow& row);
  std::string parse_document(const JsonTree& tree, const JsonNode& vectors, JsonRow& row);

  std::string name_;
  ReadRequest request_;
  RowHandler emit_;

  std::optional<JsonPath> path_;
  // If this is empty, a row's id is its key in a keyed object, or a field such as "id".
  std::string id_key_ = request_.options.id_field;
  std::optional<std::string> id_field_;  // For FileFacts::id_field.
  std::vector<float> values_;            // Holds a vector that was written as a string.
  std::vector<float> document_;
};

}  // namespace hrxdb
