#include "formats/fields/field_choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/fields/field_names.h"
#include "formats/fields/value_columns.h"
#include "formats/text/numbers.h"

namespace hrxdb {
namespace {

using Kind = Field::Kind;

class VectorChooser {
 public:
  VectorChooser(const FieldTable& table, const ReadRequest& request) : table_{table}, request_{request} {}

  [[nodiscard]] std::optional<std::size_t> choose() const {
    const std::vector<FieldList> families = numbered_families(table_);
    const FieldList values = families.empty() ? FieldList{} : families.front();
    const bool are_values_named = !values.empty() && mentions_vector(table_.fields[values.front()].name);

    // A null may stand where the vector belongs, so it counts against another field and is not passed over.
    const FieldList named = table_.where([&](std::size_t i) {
      return is_named(i) && (holds_vector(i) || table_.fields[i].kind == Kind::kEmpty) &&
             !(are_values_named && std::ranges::count(values, i) != 0);
    });
    if (!named.empty()) return only(named, are_values_named ? values : FieldList{});
    if (are_values_named) return std::nullopt;
    refuse_broken_promise();

    const auto unnamed = [&](Kind kind) {
      return table_.where([&](std::size_t i) {
        const Field& field = table_.fields[i];
        return field.kind == kind && !names_metadata(field.name) && !is_kept(table_, request_, i);
      });
    };
    FieldList found = unnamed(Kind::kVector);
    if (found.empty() && values.empty()) found = unnamed(Kind::kIntegers);
    if (!found.empty()) return only(found, rival_values(values));
    for (const std::size_t i : unnamed(Kind::kSparse)) refuse_sparse(i);
    return std::nullopt;
  }

  void refuse_sparse(std::size_t i) const {
    if (table_.fields[i].kind != Kind::kSparse) return;
    throw data_error(fmt::format("{}: field {} holds sparse vectors, but only dense ones can be searched",
                                 table_.place, table_.list({&i, 1})),
                     "save them dense, with a number for every dimension");
  }

 private:
  [[nodiscard]] bool is_named(std::size_t i) const {
    const Field& field = table_.fields[i];
    const bool is_spare_sparse =
        field.kind == Kind::kEmpty && lower_case(field.name).find("sparse") != std::string::npos;
    return mentions_vector(field.name) && !names_metadata(field.name) && !is_spare_sparse;
  }

  [[nodiscard]] bool holds_vector(std::size_t i) const {
    const Kind kind = table_.fields[i].kind;
    if (kind != Kind::kText) return kind == Kind::kVector || kind == Kind::kIntegers;
    // The digits of a hash are base64 too, so that needs a name such as "embedding" or "embedding_b64".
    const std::string& name = table_.fields[i].name;
    const bool may_be_packed = names_vector(name) || name.ends_with("64");
    return std::ranges::any_of(table_.sample(i), [&](const std::string& text) {
      std::vector<float> values;
      if (!may_be_packed) return parse_vector(text, values).empty() && values.size() > 1;
      return parse_vector_text(text, request_.options.dtype, values).empty() && !values.empty();
    });
  }

  // No other field may stand in for one that is named like the vector.
  void refuse_broken_promise() const {
    for (std::size_t i = 0; i < table_.fields.size(); ++i) {
      const Field& field = table_.fields[i];
      if (!is_named(i) || (field.kind != Kind::kSparse && !names_vector(field.name))) continue;
      refuse_sparse(i);
      const std::vector<std::string> sample = table_.sample(i);
      std::vector<float> values;
      const std::string problem =
          sample.empty() ? "" : parse_vector_text(sample[0], request_.options.dtype, values);
      throw data_error(
          fmt::format("{}: field {} is named like the vector, but {}", table_.place, table_.list({&i, 1}),
                      problem.empty() ? "does not hold a list of numbers" : "its first row " + problem),
          "if another field is the vector, name it with " + request_.vector_option());
    }
  }

  // So many columns of numbers may be the vector just as well as one field with an ordinary name.
  [[nodiscard]] FieldList rival_values(const FieldList& family) const {
    const FieldList numbers = table_.where(
        [&](std::size_t i) { return table_.fields[i].name.empty() && table_.fields[i].is_number(); });
    return family.size() >= kManyValues ? family : numbers.size() >= kManyValues ? numbers : FieldList{};
  }

  [[nodiscard]] std::size_t only(const FieldList& vectors, const FieldList& values) const {
    const std::string option = request_.vector_option();
    if (vectors.size() > 1) {
      throw data_error(
          fmt::format("{}: fields {} could each be the vector", table_.place, table_.list(vectors)),
          "choose one with " + option);
    }
    if (!values.empty()) {
      throw data_error(
          fmt::format("{}: column {} holds a vector, and {} other columns hold numbers", table_.place,
                      table_.list(vectors), values.size()),
          fmt::format("choose with {} {} or {}", option, vectors[0] + 1, range_option(values, request_)));
    }
    return vectors.front();
  }

  const FieldTable& table_;
  const ReadRequest& request_;
};

}  // namespace

std::optional<std::size_t> FieldTable::find(std::string_view selector) const {
  // A number comes first, as the columns of a bare matrix are named 0, 1, 2 and so on.
  if (const auto number = parse_count(selector); number >= 1 && number <= fields.size()) return *number - 1;
  FieldList found = where([&](std::size_t i) { return fields[i].name == selector; });
  if (const std::string words = canonical_name(selector); found.empty() && !words.empty()) {
    found = where([&](std::size_t i) {
      return equal_but_for_case(fields[i].name, selector) || canonical_name(fields[i].name) == words;
    });
  }
  return found.empty() ? std::nullopt : std::optional{found.front()};
}

std::size_t FieldTable::select(std::string_view selector, std::string_view option) const {
  if (const auto index = find(selector)) return *index;
  throw data_error(
      fmt::format("{}: {} names {}, but the fields are {}", place, option, excerpt(selector), list_all()));
}

std::string FieldTable::list(std::span<const std::size_t> places) const {
  constexpr std::size_t kMaxListed = 8;
  std::string text;
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (i == kMaxListed) return text + fmt::format(" and {} more", places.size() - i);
    if (i > 0) text += i + 1 < places.size() ? ", " : " and ";
    const std::string& name = fields[places[i]].name;
    text += name.empty() ? std::to_string(places[i] + 1) : excerpt(name);
  }
  return text;
}

std::string FieldTable::list_all() const {
  return fields.empty() ? "none" : list(where([](std::size_t) { return true; }));
}

std::optional<std::size_t> choose_vector(const FieldTable& table, const ReadRequest& request) {
  const VectorChooser chooser{table, request};
  const std::string& selector = request.options.vector_field;
  if (selector.empty()) return chooser.choose();
  if (parse_range(selector, table)) return std::nullopt;
  // The name of a struct stands for the one vector in it.
  const FieldList within = table.where([&](std::size_t i) {
    return table.fields[i].kind >= Kind::kSparse && table.fields[i].name.starts_with(selector + ".") &&
           !names_metadata(table.fields[i].name);
  });
  const std::size_t field = within.size() == 1 ? within[0] : table.select(selector, request.vector_option());
  chooser.refuse_sparse(field);
  return field;
}

std::vector<std::optional<std::size_t>> choose_kept(const FieldTable& table, const ReadRequest& request) {
  for (std::size_t i = 0; request.has_rules && i < table.fields.size(); ++i) {
    const std::string problem = rule_key_problem(table.fields[i].name);
    if (!problem.empty())
      throw data_error(fmt::format("{}: each query {}", table.place, problem), kRuleKeyHint);
  }
  std::vector<std::optional<std::size_t>> kept;
  kept.reserve(request.keep.size());
  for (const KeptField& field : request.keep) {
    kept.push_back(field.is_required ? table.select(field.name, "`keep`") : table.find(field.name));
  }
  return kept;
}

bool is_kept(const FieldTable& table, const ReadRequest& request, std::size_t field) {
  const std::string words = canonical_name(table.fields[field].name);
  return std::ranges::any_of(request.keep, [&](const KeptField& kept) {
    return (parse_count(kept.name) || canonical_name(kept.name) == words) && table.find(kept.name) == field;
  });
}

Error no_vector_error(const FieldTable& table, const ReadRequest& request) {
  return data_error(
      fmt::format("{}: found no vectors of numbers; the fields are {}", table.place, table.list_all()),
      "if one does hold them, name it with " + request.vector_option());
}

FieldChoice choose_fields(const FieldTable& table, const ReadRequest& request) {
  FieldChoice choice{.vector = choose_vector(table, request)};
  choice.kept = choose_kept(table, request);
  choice.id = choose_id(table, request, choice.vector);
  choice.facts.id_field = id_field_name(table, choice.id);
  if (!choice.vector) choose_value_columns(table, request, choice);
  return choice;
}

}  // namespace hrxdb
