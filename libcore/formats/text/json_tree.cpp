// Builds a JsonTree with simdjson, looks up paths in it, and prints its nodes.
#include "formats/text/json_tree.h"

#include <fmt/core.h>
#include <simdjson.h>

#include "base/printing.h"
#include "base/text.h"
#include "formats/text/numbers.h"
#include "io/input.h"

namespace hrxdb {
namespace {

namespace json = simdjson::ondemand;

static_assert(Input::kPaddingBytes >= simdjson::SIMDJSON_PADDING);

// Thrown to stop a parse. Its message is worded to follow "row 7 ".
class InvalidJson : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

std::string describe(simdjson::error_code error) {
  switch (error) {
    case simdjson::UTF8_ERROR: return "is not valid UTF-8, as JSON must be; convert it with iconv";
    case simdjson::UNCLOSED_STRING: return "is not valid JSON: a string is not closed";
    case simdjson::UNESCAPED_CHARS: return "is not valid JSON: a string holds a control character";
    case simdjson::STRING_ERROR: return "is not valid JSON: a key holds a bad escape";
    case simdjson::MEMALLOC: throw std::bad_alloc{};
    default: return "is not valid JSON: a bracket, comma, colon or quote is missing or out of place";
  }
}

}  // namespace

// Uses simdjson's On Demand interface, because that gives the source text of each number. Rounding to FP32
// through a double can be off by one ulp, and numeric ids must keep all their digits.
class JsonTree::NodeParser {
 public:
  NodeParser(JsonTree& tree, std::size_t max_nodes)
      : max_nodes_{max_nodes}, nodes_{tree.nodes_}, values_{tree.values_} {}

  void parse(std::string_view text) {
    end_ = text.data() + text.size();
    if (!text.starts_with('{') && !text.starts_with('[')) {
      if (text != "null") throw InvalidJson{"is not a JSON object or array: it starts " + excerpt(text)};
      nodes_.emplace_back();
      return;
    }
    // simdjson runs past the end of a value whose brackets do not close, unless the last one matches.
    if (text.back() != (text.front() == '{' ? '}' : ']')) {
      throw InvalidJson{fmt::format("is not valid JSON: it opens with {} but ends with {}", text.front(),
                                    excerpt(text.substr(text.size() - 1)))};
    }
    json::document document = parser_.iterate(text.data(), text.size(), text.size() + Input::kPaddingBytes);
    add(document.get_value(), {}, 0);
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
      throw InvalidJson{"is not valid JSON: more text follows the value"};
    }
  }

 private:
  void add(json::value value, std::string_view key, unsigned depth) {
    const std::size_t index = nodes_.size();
    if (depth >= kMaxJsonDepth) {
      throw InvalidJson{fmt::format("is nested more than {} levels deep", kMaxJsonDepth)};
    }
    if (index >= max_nodes_) throw InvalidJson{fmt::format("has more than {} keys and items", max_nodes_)};
    nodes_.push_back({.key = key});
    const std::string_view token = token_of(value);
    switch (token.front()) {
      case '{':
        nodes_[index].kind = JsonKind::kObject;
        for (json::field field : value.get_object()) {
          const std::string_view name = field.unescaped_key();
          add(field.value(), name, depth + 1);
        }
        break;
      case '[': add_array(value.get_array(), index, depth); break;
      case '"':
        nodes_[index].kind = JsonKind::kString;
        // JavaScript can leave half a surrogate pair in a text. That should not make the row bad.
        if (value.get_string().get(nodes_[index].text) != simdjson::SUCCESS) {
          nodes_[index].text = token.substr(1, token.size() - 2);
        }
        break;
      default: nodes_[index].kind = scalar_kind(token); nodes_[index].text = token;
    }
    nodes_[index].size = static_cast<std::uint32_t>(nodes_.size() - index);
  }

  // An array's leading numbers are stored as values. From the first other item on, each gets a node.
  void add_array(json::array array, std::size_t index, unsigned depth) {
    const std::size_t first = values_.size();
    std::size_t count = 0;
    bool only_numbers = true;
    std::string_view numbers;
    for (json::value element : array) {
      const std::string_view token = token_of(element);
      if (const auto number = only_numbers ? parse_number(token) : std::nullopt) {
        values_.push_back(*number);
        numbers = {count++ == 0 ? token.begin() : numbers.begin(), token.end()};
      } else {
        only_numbers = false;
        add(element, {}, depth + 1);
      }
    }
    nodes_[index].kind = only_numbers ? JsonKind::kVector : JsonKind::kArray;
    nodes_[index].text = numbers;
    nodes_[index].first_value = static_cast<std::uint32_t>(first);
    nodes_[index].value_count = static_cast<std::uint32_t>(count);
  }

  // The value's first token. For a scalar, that is the whole value.
  std::string_view token_of(json::value& value) const {
    const std::string_view token = value.raw_json_token();
    if (token.data() >= end_) throw InvalidJson{describe(simdjson::TAPE_ERROR)};
    return trim(token);
  }

  static JsonKind scalar_kind(std::string_view token) {
    if (token == "null") return JsonKind::kNull;
    if (token == "true" || token == "false") return JsonKind::kBoolean;
    if (parse_number(token)) return JsonKind::kNumber;
    throw InvalidJson{"is not valid JSON: it has " + excerpt(token) + " where a value should be"};
  }

  json::parser parser_;
  const char* end_ = nullptr;
  std::size_t max_nodes_;
  std::vector<JsonNode>& nodes_;
  std::vector<float>& values_;
};

const JsonNode* JsonNode::step(std::string_view& path) const {
  if (kind != JsonKind::kObject) return nullptr;
  const JsonNode* best = nullptr;  // A key may hold dots itself, so the longest wins, then the exact case.
  for (const JsonNode& member : *this) {
    const std::size_t length = member.key.size();
    const std::string_view wanted = path.substr(0, length);
    if (!equal_but_for_case(member.key, wanted) || (length < path.size() && path[length] != '.')) continue;
    if (best == nullptr || length > best->key.size() ||
        (length == best->key.size() && member.key == wanted)) {
      best = &member;
    }
  }
  if (best != nullptr) path.remove_prefix(std::min(best->key.size() + 1, path.size()));
  return best;
}

const JsonNode* JsonNode::find(std::string_view path) const {
  const JsonNode* node = step(path);
  return node == nullptr || path.empty() ? node : node->find(path);
}

JsonItems::JsonItems(const JsonNode& array) {
  if (array.value_count > 0) {
    for (const std::string_view number : split(array.text, ',')) {
      numbers_.push_back({.kind = JsonKind::kNumber, .text = trim(number)});
    }
  }
  for (const JsonNode& item : array) others_.push_back(&item);
}

std::string_view spelling(const JsonNode& node) {
  if (node.kind == JsonKind::kObject) return "{...}";
  return node.is_array() ? "[...]" : node.text;
}

void append_json(std::string& out, const JsonNode& node) {
  if (node.kind == JsonKind::kObject) {
    out += '{';
    for (const JsonNode& member : node) {
      append_json_string(&member == & node + 1 ? out : out += ',', member.key);
      append_json(out += ':', member);
    }
    out += '}';
  } else if (node.is_array()) {
    const JsonItems items{node};
    out += '[';
    for (std::size_t i = 0; i < items.size(); ++i) append_json(i == 0 ? out : out += ',', items[i]);
    out += ']';
  } else {
    std::string unused;
    append_json(out, datum_of(&node, unused));
  }
}

Datum datum_of(const JsonNode* node, std::string& room) {
  if (node == nullptr) return {};
  switch (node->kind) {
    case JsonKind::kNull: return {DatumKind::kNull};
    case JsonKind::kBoolean: return {DatumKind::kBoolean, node->text};
    case JsonKind::kNumber: return {DatumKind::kNumber, node->text};
    case JsonKind::kString: return {DatumKind::kString, node->text};
    default: break;
  }
  room.clear();
  append_json(room, *node);
  return {DatumKind::kJson, room};
}

JsonTree::JsonTree(std::size_t max_nodes) : parser_{std::make_unique<NodeParser>(*this, max_nodes)} {}
JsonTree::~JsonTree() = default;

std::string_view JsonTree::hold(std::string_view text) {
  return {held_.assign(text).append(Input::kPaddingBytes, ' ').data(), text.size()};
}

void JsonTree::parse(std::string_view text) {
  nodes_.clear();
  values_.clear();
  problem_.clear();
  try {
    parser_->parse(trim(text));
  } catch (const InvalidJson& flaw) {
    problem_ = flaw.what();
  } catch (const simdjson::simdjson_error& error) {
    problem_ = describe(error.error());
  }
}

const JsonNode* parse_briefly(std::string_view json) {
  thread_local JsonTree tree;
  tree.parse(tree.hold(json));
  return tree.problem().empty() ? &tree.root() : nullptr;
}

}  // namespace hrxdb
