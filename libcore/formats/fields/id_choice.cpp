// Chooses the field that gives each row its id. hrxdb-formats(7) lists the rules, under "The id".
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "formats/fields/field_choice.h"
#include "formats/fields/field_names.h"

namespace hrxdb {
namespace {

// These are preferred to "doc_id". Several chunks share a document, and a query's "doc_id" is its answer.
constexpr std::string_view kChunkIdNames = "chunk_id passage_id node_id segment_id sentence_id paragraph_id";
constexpr std::string_view kQueryIdNames = "query_id qid question_id topic_id";
constexpr std::string_view kDocumentIdNames = "docid doc_id document_id";
constexpr std::string_view kIndexName = "(index)";

class IdChooser {
 public:
  IdChooser(const FieldTable& table, const ReadRequest& request, std::optional<std::size_t> vector)
      : table_{table}, request_{request}, vector_{vector} {
    for (const Field& field : table.fields) {
      std::string& name = names_.emplace_back(canonical_name(field.name));
      if (name == "ids" || name.ends_with("_ids")) name.pop_back();  // Arrays often have plural names.
    }
  }

  [[nodiscard]] std::optional<std::size_t> choose() const {
    const bool for_queries = request_.role == Role::kQueries;
    if (const auto id = first_named(kPlainIdNames)) return id;
    if (const auto id = for_queries ? first_named(kQueryIdNames) : std::nullopt) return id;
    if (const auto id = first_named(kChunkIdNames); id && !for_queries) return unique_or_refuse(*id);
    // All shards must use the same field, whatever their own samples suggest.
    if (const auto id = only([&](std::size_t i) { return is_earlier_id(i); })) return id;
    if (const auto id = only([&](std::size_t i) { return is_labelled_index(i); })) return id;

    const auto document = first_named(
        fmt::format("{} {} {}", for_queries ? kChunkIdNames : "", kDocumentIdNames, kQueryIdNames));
    if (document && !repeats(*document)) return document;
    // In a query, any other id field probably holds the id of the expected answer.
    const auto other = only([&](std::size_t i) {
      return !for_queries && names_id(names_[i]) && !is_kept(table_, request_, i) && !repeats(i);
    });
    if (other || document) return other ? other : document;

    const auto text = only([&](std::size_t i) { return table_.kind(i) == FieldKind::kText; });
    if (text && !is_kept(table_, request_, *text)) return text;
    return vector_ && table_.name(*vector_).empty() ? unnamed_whole_numbers() : numbered_index();
  }

 private:
  [[nodiscard]] bool may_be_id(std::size_t i) const {
    const Field& field = table_.fields[i];
    const bool is_rule =
        request_.has_rules && (has_word(kRuleKeys, field.name) || has_word(kLikeKeys, field.name));
    return i != vector_ && field.kind < FieldKind::kSparse && !is_rule;
  }

  template <typename Test>
  [[nodiscard]] std::optional<std::size_t> only(const Test& test) const {
    const FieldList found = table_.where([&](std::size_t i) { return may_be_id(i) && test(i); });
    return found.size() == 1 ? std::optional{found.front()} : std::nullopt;
  }

  [[nodiscard]] std::optional<std::size_t> first_named(std::string_view names) const {
    for (const std::string_view name : split(trim(names), ' ')) {
      const FieldList found = table_.where([&](std::size_t i) { return names_[i] == name && may_be_id(i); });
      if (found.empty()) continue;
      // "id" comes before "_id".
      return std::ranges::min(found, {}, [&](std::size_t i) { return table_.name(i).starts_with('_'); });
    }
    return std::nullopt;
  }

  [[nodiscard]] bool repeats(std::size_t i) const {
    const std::vector<std::string> sample = table_.sample(i);
    return std::set<std::string_view>{sample.begin(), sample.end()}.size() < sample.size();
  }

  [[nodiscard]] bool is_labelled_index(std::size_t i) const {
    const Field& field = table_.fields[i];
    return field.is_index && (field.kind == FieldKind::kText || !names_index(field.name));
  }

  [[nodiscard]] bool is_earlier_id(std::size_t i) const {
    return request_.earlier.id_field == id_field_name(table_, i) && request_.earlier.id_field != "";
  }

  [[nodiscard]] std::size_t unique_or_refuse(std::size_t i) const {
    if (is_earlier_id(i) || !request_.options.ids_path.empty() || !first_named(kDocumentIdNames) ||
        !repeats(i))
      return i;
    throw ambiguous("field " + table_.label(i) + " repeats, so it may count the chunks of each document");
  }

  // Returns a data frame's index, unless it is just 0, 1, 2 and so on, which adds nothing to the row numbers.
  [[nodiscard]] std::optional<std::size_t> numbered_index() const {
    const auto index = only([&](std::size_t i) { return table_.fields[i].is_index; });
    if (!index || request_.earlier.id_field) return std::nullopt;
    std::uint64_t row = 0;
    const auto is_row_number = [&](const std::string& label) { return parse_count(label) == row++; };
    return std::ranges::all_of(table_.sample(*index), is_row_number) ? std::nullopt : index;
  }

  // In a table with no header, such as PostgreSQL's COPY of (id, embedding), the only integer column
  // is the id.
  [[nodiscard]] std::optional<std::size_t> unnamed_whole_numbers() const {
    const FieldList found = table_.where([&](std::size_t i) {
      return may_be_id(i) && table_.kind(i) == FieldKind::kWhole && !is_kept(table_, request_, i);
    });
    if (found.empty() || !request_.options.ids_path.empty()) return std::nullopt;
    if (found.size() == 1 && !repeats(found[0])) return found[0];
    throw ambiguous(fmt::format("the whole numbers in column{} {} may be ids or something else",
                                found.size() > 1 ? "s" : "", table_.list(found)));
  }

  [[nodiscard]] Error ambiguous(const std::string& cause) const {
    return table_.error(
        cause, fmt::format("name the ids with {0}, or give {0} {1}", request_.id_option(), kNoIdField));
  }

  const FieldTable& table_;
  const ReadRequest& request_;
  std::optional<std::size_t> vector_;
  std::vector<std::string> names_;
};

}  // namespace

std::optional<std::size_t> choose_id(const FieldTable& table, const ReadRequest& request,
                                     std::optional<std::size_t> vector) {
  const std::string& selector = request.options.id_field;
  if (selector.empty()) return IdChooser{table, request, vector}.choose();
  if (selector == kNoIdField && !table.find(selector)) return std::nullopt;
  return table.select(selector, request.id_option());
}

std::size_t choose_list_field(const FieldTable& table, ListOf items) {
  const FieldList columns = table.where([&](std::size_t i) { return !table.fields[i].is_index; });
  const auto named = items == ListOf::kRows ? table.find("row") : std::nullopt;
  const auto id = items == ListOf::kIds ? choose_id(table, {}) : std::nullopt;
  if (named) return *named;
  if (id && (columns.size() != 1 || !names_index(table.name(*id)))) return *id;
  if (columns.size() == 1) return columns.front();
  throw table.error(
      "a list is one column, but this has " + table.list_all(),
      fmt::format("save that column alone, or call it {}", items == ListOf::kIds ? "id" : "row"));
}

std::string id_field_name(const FieldTable& table, std::optional<std::size_t> id) {
  if (!id) return {};
  return table.fields[*id].is_index ? std::string{kIndexName} : table.name(*id);
}

}  // namespace hrxdb
