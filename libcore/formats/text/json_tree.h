// One JSON value, parsed into a flat tree in which an array of numbers is a single node of FP32 values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hrxdb {

inline constexpr unsigned kMaxJsonDepth = 64;
// Arrays of numbers count as one. With the limit on a record's bytes, this bounds a tree's memory.
inline constexpr std::size_t kMaxJsonNodes = std::size_t{1} << 21;

// A node's descendants follow it in memory, so `for (const JsonNode& child : node)` walks its children.
struct JsonNode {
  enum class Kind : std::uint8_t { kObject, kArray, kVector, kString, kNumber, kBoolean, kNull };

  Kind kind = Kind::kNull;
  std::uint32_t size = 1;         // The nodes in its subtree.
  std::string_view key;           // In an object.
  std::string_view text;          // A string's content. As written: any other scalar, or an array's values.
  std::uint32_t first_value = 0;  // A vector's place among the tree's values.
  std::uint32_t value_count = 0;

  [[nodiscard]] bool is_array() const { return kind == Kind::kArray || kind == Kind::kVector; }
  [[nodiscard]] bool is_scalar() const { return kind != Kind::kObject && !is_array(); }

  struct Iterator {
    const JsonNode* node;
    const JsonNode& operator*() const { return *node; }
    void operator++() { node += node->size; }
    bool operator==(const Iterator&) const = default;
  };
  [[nodiscard]] Iterator begin() const { return {this + 1}; }
  [[nodiscard]] Iterator end() const { return {this + size}; }

  // A path is keys in any letter case, joined by dots. step() takes the first key off it and returns that
  // member; find() goes all the way. Both return null if this is not an object with such a key.
  const JsonNode* step(std::string_view& path) const;
  [[nodiscard]] const JsonNode* find(std::string_view path) const;
};

// The items of an array by their places. Its numbers get nodes of their own, which hold them as written.
class JsonItems {
 public:
  explicit JsonItems(const JsonNode& array);

  [[nodiscard]] std::size_t size() const { return numbers_.size() + others_.size(); }
  [[nodiscard]] const JsonNode& operator[](std::size_t i) const {
    return i < numbers_.size() ? numbers_[i] : *others_[i - numbers_.size()];
  }

 private:
  std::vector<JsonNode> numbers_;  // Those that open the array.
  std::vector<const JsonNode*> others_;
};

// For messages: a scalar's text, "{...}" or "[...]".
std::string_view spelling(const JsonNode& node);

// Beyond strict JSON it takes NaN and Infinity, which Python writes.
class JsonTree {
 public:
  explicit JsonTree(std::size_t max_nodes = kMaxJsonNodes);
  JsonTree(const JsonTree&) = delete;
  JsonTree& operator=(const JsonTree&) = delete;
  ~JsonTree();

  // Input::kPaddingBytes after `text` must be readable. The nodes are valid while it is, until the next call.
  void parse(std::string_view text);

  // What is wrong with the text, worded to follow "row 7 ". If there is nothing, there is a root.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] const JsonNode& root() const { return nodes_.front(); }
  [[nodiscard]] std::span<const float> values(const JsonNode& vector) const {
    return std::span{values_}.subspan(vector.first_value, vector.value_count);
  }

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
  std::vector<JsonNode> nodes_;
  std::vector<float> values_;
  std::string problem_;
};

}  // namespace hrxdb
