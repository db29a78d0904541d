// One JSON value, parsed into a flat tree in which an array of numbers is a single node of FP32 values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/datum.h"

namespace hrxdb {

inline constexpr unsigned kMaxJsonDepth = 64;
// Arrays of numbers count as one. With the limit on a record's bytes, this bounds a tree's memory.
inline constexpr std::size_t kMaxJsonNodes = std::size_t{1} << 21;

// kVector is an array that holds only numbers, and kArray is any other array.
enum class JsonKind : std::uint8_t { kObject, kArray, kVector, kString, kNumber, kBoolean, kNull };

// A node's descendants follow it in memory, so `for (const JsonNode& child : node)` walks its children.
struct JsonNode {
  JsonKind kind = JsonKind::kNull;
  std::uint32_t size = 1;  // The number of nodes in its subtree, including itself.
  std::string_view key;    // Set if its parent is an object.
  // A string's unescaped content. For other scalars, and for an array's leading numbers, the source text.
  std::string_view text;
  std::uint32_t first_value = 0;  // Where an array's leading numbers are; see JsonTree::values().
  std::uint32_t value_count = 0;

  [[nodiscard]] bool is_array() const { return kind == JsonKind::kArray || kind == JsonKind::kVector; }
  [[nodiscard]] bool is_scalar() const { return kind != JsonKind::kObject && !is_array(); }

  struct ChildIterator {
    const JsonNode* node;
    const JsonNode& operator*() const { return *node; }
    void operator++() { node += node->size; }
    bool operator==(const ChildIterator&) const = default;
  };
  [[nodiscard]] ChildIterator begin() const { return {this + 1}; }
  [[nodiscard]] ChildIterator end() const { return {this + size}; }

  // A path is a list of keys joined by dots, in any letter case. step() removes the first key from it and
  // returns that member, and find() follows the whole path. Both return null if there is no such member.
  const JsonNode* step(std::string_view& path) const;
  [[nodiscard]] const JsonNode* find(std::string_view path) const;
  // The member whose key is exactly this, or null.
  [[nodiscard]] const JsonNode* member(std::string_view name) const {
    for (const JsonNode& child : *this) {
      if (child.key == name) return &child;
    }
    return nullptr;
  }
};

// Random access to an array's items. It makes nodes for the leading numbers, which the tree stores as FP32.
class JsonItems {
 public:
  explicit JsonItems(const JsonNode& array);

  [[nodiscard]] std::size_t size() const { return numbers_.size() + others_.size(); }
  [[nodiscard]] const JsonNode& operator[](std::size_t i) const {
    return i < numbers_.size() ? numbers_[i] : *others_[i - numbers_.size()];
  }

 private:
  std::vector<JsonNode> numbers_;
  std::vector<const JsonNode*> others_;
};

// For messages: a scalar's text, "{...}" or "[...]".
std::string_view spelling(const JsonNode& node);

// Appends the node as valid JSON. For a value that hrxdb wrote, this reproduces the text exactly.
void append_json(std::string& out, const JsonNode& node);
// The node, which may be null, as a field's value. The text of a list or an object is put in `room`.
Datum datum_of(const JsonNode* node, std::string& room);

// It also accepts NaN and Infinity, which Python writes although they are not valid JSON.
class JsonTree {
 public:
  explicit JsonTree(std::size_t max_nodes = kMaxJsonNodes);
  ~JsonTree();

  // Input::kPaddingBytes after `text` must be readable. The nodes point into `text`, and are valid until
  // the next call.
  void parse(std::string_view text);
  // Returns a padded copy of `text`, for parse(). It is valid until the next call.
  std::string_view hold(std::string_view text);

  // Why the text is invalid, worded to follow "row 7 ". root() may be used only if this is empty.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] const JsonNode& root() const { return nodes_.front(); }
  [[nodiscard]] std::span<const float> values(const JsonNode& vector) const {
    return std::span{values_}.subspan(vector.first_value, vector.value_count);
  }

 private:
  class NodeParser;
  std::unique_ptr<NodeParser> parser_;
  std::vector<JsonNode> nodes_;
  std::vector<float> values_;
  std::string problem_;
  std::string held_;
};

// Parses a value that a column holds. The result is valid until the thread's next call, and null for invalid
// JSON.
const JsonNode* parse_briefly(std::string_view json);

}  // namespace hrxdb
