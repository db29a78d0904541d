// Reads search results from JSON Lines. Keys may come in any order, and unknown ones are ignored.
#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "base/decimal.h"
#include "base/errors.h"
#include "base/names.h"
#include "base/text.h"
#include "formats/text/json_tree.h"
#include "io/line_reader.h"
#include "records/results/readers.h"

namespace hrxdb {
namespace {

using Kind = JsonKind;

// A list with no k may hold every row, so only the parser's 32-bit offsets limit the length of a line.
constexpr std::size_t kMaxListBytes = UINT32_MAX;

class JsonlReader final : public ResultReader {
 public:
  explicit JsonlReader(std::unique_ptr<Input> input)
      : ResultReader{{.name = input->name()}},
        lines_{std::move(input), kMaxListBytes},
        tree_{kMaxListBytes} {}

  bool next(ResultList& list) override {
    std::optional<std::string_view> line = lines_.next();
    while (line && trim(*line).empty()) line = lines_.next();
    if (!line) return false;
    tree_.parse(*line);
    if (!tree_.problem().empty()) throw data_error(lines_.place() + ": the line " + tree_.problem());

    const JsonNode& root = tree_.root();
    list.clear();
    list.line = lines_.line();
    list.query = count(root.find("query"), "query");
    if (const JsonNode* id = root.find("query_id")) list.query_id = text(*id);
    if (const JsonNode* fields = root.find("query_fields");
        fields != nullptr && fields->kind == Kind::kObject) {
      append_json(list.query_fields, *fields);
    }
    if (const JsonNode* part = root.find("part")) list.part = read_part(*part);
    if (const JsonNode* error = root.find("error")) list.error = text(*error);
    if (list.error.empty()) read_hits(root.find("hits"), "hits", list.best);
    if (const JsonNode* scored = root.find("scored")) read_hits(scored, "scored", list.scored);
    return true;
  }

 private:
  void read_hits(const JsonNode* array, std::string_view key, LabelledHits& list) {
    if (array == nullptr || (array->kind != Kind::kArray && array->kind != Kind::kVector) ||
        array->value_count > 0) {
      throw expected(key, "a list of hits");
    }
    for (const JsonNode& hit : *array) read_hit(hit, list);
  }

  void read_hit(const JsonNode& hit, LabelledHits& list) {
    const std::size_t index = list.hits.size();
    const JsonNode* row = nullptr;
    float score = NAN;
    for (const JsonNode& member : hit) {
      if (member.key == "row") {
        row = &member;
      } else if (member.key == "score" && member.kind != Kind::kNull) {
        if (member.kind != Kind::kNumber) throw expected("score", "a number");
        score = parse_number(member.text).value_or(NAN);
      } else if (member.key == "id" && list.ids.size() <= index) {
        list.ids.set(index, text(member));
      } else if (member.key == "group" || member.key == "fields") {
        IdList& labels = member.key == "group" ? list.groups : list.fields;
        json_.clear();
        append_json(json_, member);
        if (labels.size() <= index) labels.set(index, json_);
      }
    }
    list.hits.push_back({count(row, "row"), score});
  }

  [[nodiscard]] ResultPart read_part(const JsonNode& object) const {
    const std::vector<std::uint64_t> rows = counts(object.find("rows"), "rows");
    if (rows.size() != 2 || rows[0] > rows[1]) throw expected("rows", "a range");
    const JsonNode* name = object.find("metric");
    const auto metric = name != nullptr ? parse_metric(name->text) : std::nullopt;
    if (!metric) throw expected("metric", "the name of a metric");

    ResultPart part{{rows[0], rows[1]}, *metric, hit_count(object.find("k"), "k")};
    if (const JsonNode* k = object.find("run_k")) part.run_k = hit_count(k, "run_k");
    if (const JsonNode* places = object.find("scored")) part.scored_places = counts(places, "scored");
    if (const JsonNode* total = object.find("of")) part.corpus_rows = count(total, "of");
    if (const JsonNode* filter = object.find("filter")) part.filter = text(*filter);
    if (const JsonNode* first = object.find("first")) part.first_row = text(*first);
    if (const JsonNode* corpus = object.find("corpus")) part.corpus = text(*corpus);
    if (const JsonNode* tables = object.find("tables")) part.tables = text(*tables);
    if (const JsonNode* lists = object.find("lists")) part.lists = text(*lists);
    if (const JsonNode* check = object.find("check")) part.check = text(*check);
    part.lifts_cap = object.find("lifted") != nullptr;
    part.self_first = object.find("self") != nullptr;
    return part;
  }

  [[nodiscard]] std::uint64_t hit_count(const JsonNode* node, std::string_view key) const {
    return node != nullptr && node->text == "all" ? kAllRows : count(node, key);
  }

  [[nodiscard]] std::vector<std::uint64_t> counts(const JsonNode* array, std::string_view key) const {
    std::vector<std::uint64_t> values;
    for (const std::string_view item :
         split(array != nullptr && array->kind == Kind::kVector ? array->text : "", ',')) {
      const auto value = parse_count(trim(item));
      if (!value) throw expected(key, "a list of whole numbers");
      values.push_back(*value);
    }
    return values;
  }

  [[nodiscard]] std::uint64_t count(const JsonNode* node, std::string_view key) const {
    const auto value =
        node != nullptr && node->kind == Kind::kNumber ? parse_count(node->text) : std::nullopt;
    if (!value) throw expected(key, "a whole number");
    return *value;
  }

  [[nodiscard]] std::string_view text(const JsonNode& node) const {
    if (node.kind != Kind::kString && node.kind != Kind::kNumber) throw expected(node.key, "a string");
    return node.text;
  }

  [[nodiscard]] Error expected(std::string_view key, std::string_view what) const {
    return data_error(fmt::format("{}: these are not the results of a search: expected {} as \"{}\"",
                                  lines_.place(), what, key));
  }

  LineReader lines_;
  JsonTree tree_;
  std::string json_;
};

}  // namespace

std::unique_ptr<ResultReader> read_jsonl_results(std::unique_ptr<Input> input) {
  return std::make_unique<JsonlReader>(std::move(input));
}

}  // namespace hrxdb
