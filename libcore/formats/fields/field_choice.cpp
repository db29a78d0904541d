// Looks up fields by name or number, and chooses the one that holds the whole vector.
#include "formats/fields/field_choice.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/edit_distance.h"
#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/fields/field_names.h"
#include "formats/text/numbers.h"

namespace hrxdb {
namespace {

void refuse_sparse(const FieldTable& table, std::size_t i) {
  if (table.kind(i) != FieldKind::kSparse) return;
  throw table.error("field " + table.label(i) + " holds sparse vectors, but only dense ones can be searched",
                    "save them dense, with a number for every dimension");
}

// A field such as "sparse_vector" that is always null is no rival to the dense vector beside it.
bool has_vector_name(const Field& field) {
  const bool is_unused_sparse = field.kind == FieldKind::kEmpty && contains(lower_case(field.name), "sparse");
  return mentions_vector(field.name) && !names_metadata(field.name) && !is_unused_sparse;
}

bool holds_vector(const FieldTable& table, const ReadRequest& request, std::size_t i) {
  if (table.kind(i) != FieldKind::kText) return table.kind(i) >= FieldKind::kIntegers;
  // A hash is valid base64 too, so base64 counts only under a name such as "embedding" or "embedding_b64".
  const bool may_be_base64 = names_vector(table.name(i)) || table.name(i).ends_with("64");
  return std::ranges::any_of(table.sample(i), [&](const std::string& text) {
    std::vector<float> values;
    if (!may_be_base64) return parse_vector(text, values).empty() && values.size() > 1;
    return parse_vector_text(text, request.options.dtype, values).empty() && !values.empty();
  });
}

// Called when no field with a vector's name holds one. If there is a field such as "embedding", the file is
// probably broken, and searching some other field instead would hide that.
void refuse_broken_vector(const FieldTable& table, const ReadRequest& request) {
  for (const std::size_t i : table.where([&](std::size_t f) { return has_vector_name(table.fields[f]); })) {
    refuse_sparse(table, i);
    if (!names_vector(table.name(i))) continue;
    const std::vector<std::string> sample = table.sample(i);
    std::vector<float> values;
    const std::string problem =
        sample.empty() ? "" : parse_vector_text(sample[0], request.options.dtype, values);
    throw table.error(
        fmt::format("field {} is named like the vector, but {}", table.label(i),
                    problem.empty() ? "does not hold a list of numbers" : "its first row " + problem),
        "if another field is the vector, name it with " + request.vector_option());
  }
}

// Returns the only one of `vectors`. Throws if there are more, or if the columns `rivals` could
// be the vector.
std::size_t only_vector(const FieldTable& table, const ReadRequest& request, const FieldList& vectors,
                        const FieldList& rivals) {
  const std::string option = request.vector_option();
  if (vectors.size() > 1) {
    throw table.error("fields " + table.list(vectors) + " could each be the vector",
                      "choose one with " + option);
  }
  if (rivals.empty()) return vectors.front();
  throw table.error(
      fmt::format("column {} holds a vector, and {} other columns hold numbers", table.list(vectors),
                  rivals.size()),
      fmt::format("choose with {} {} or {}", option, vectors[0] + 1, range_option(rivals, request)));
}

std::optional<std::size_t> detect_vector(const FieldTable& table, const ReadRequest& request) {
  const std::vector<FieldList> all_series = numbered_series(table);
  const FieldList series = all_series.empty() ? FieldList{} : all_series.front();
  const bool is_series_named = !series.empty() && mentions_vector(table.name(series.front()));

  // A field that is null in the whole sample is a candidate too, since its later rows may hold vectors.
  const FieldList named = table.where([&](std::size_t i) {
    return has_vector_name(table.fields[i]) &&
           (holds_vector(table, request, i) || table.kind(i) == FieldKind::kEmpty) &&
           !(is_series_named && std::ranges::count(series, i) != 0);
  });
  if (!named.empty()) return only_vector(table, request, named, is_series_named ? series : FieldList{});
  if (is_series_named) return std::nullopt;
  refuse_broken_vector(table, request);

  const auto of_kind = [&](FieldKind kind) {
    return table.where([&](std::size_t i) {
      return table.kind(i) == kind && !names_metadata(table.name(i)) && !is_kept(table, request, i);
    });
  };
  FieldList found = of_kind(FieldKind::kVector);
  if (found.empty() && series.empty()) found = of_kind(FieldKind::kIntegers);
  if (found.empty()) {
    for (const std::size_t i : of_kind(FieldKind::kSparse)) refuse_sparse(table, i);
    return std::nullopt;
  }
  // Many numeric columns are as likely to be the vector as one list with an ordinary name is.
  const FieldList unnamed =
      table.where([&](std::size_t i) { return table.name(i).empty() && table.fields[i].is_number(); });
  const FieldList& rivals = series.size() >= kManyValues ? series : unnamed;
  return only_vector(table, request, found, rivals.size() >= kManyValues ? rivals : FieldList{});
}

}  // namespace

std::optional<std::size_t> FieldTable::find(std::string_view selector) const {
  // A number is tried as a position first, because the columns of a bare matrix are named 0, 1, 2 and so on.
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
  std::vector<std::string> names(fields.size());
  std::ranges::transform(fields, names.begin(), &Field::name);
  throw error(fmt::format("{} names {}, but the fields are {}", option, excerpt(selector), list_all()),
              did_you_mean(selector, names));
}

Error FieldTable::error(const std::string& cause, std::string hint) const {
  return data_error(place + ": " + cause, std::move(hint));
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
  const std::string& selector = request.options.vector_field;
  if (selector.empty()) return detect_vector(table, request);
  if (parse_range(selector, table)) return std::nullopt;
  // Naming a struct selects the one vector inside it.
  const FieldList within = table.where([&](std::size_t i) {
    return table.kind(i) >= FieldKind::kSparse && table.name(i).starts_with(selector + ".") &&
           !names_metadata(table.name(i));
  });
  const std::size_t field = within.size() == 1 ? within[0] : table.select(selector, request.vector_option());
  refuse_sparse(table, field);
  return field;
}

std::vector<std::optional<std::size_t>> choose_kept(const FieldTable& table, const ReadRequest& request) {
  for (std::size_t i = 0; request.has_rules && i < table.fields.size(); ++i) {
    const std::string problem = rule_key_problem(table.name(i));
    if (!problem.empty()) throw table.error("each query " + problem, kRuleKeyHint);
  }
  std::vector<std::optional<std::size_t>> kept;
  kept.reserve(request.keep.size());
  for (const KeptField& field : request.keep) {
    kept.push_back(field.is_required ? table.select(field.name, request.keep_option())
                                     : table.find(field.name));
  }
  return kept;
}

bool is_kept(const FieldTable& table, const ReadRequest& request, std::size_t field) {
  const std::string words = canonical_name(table.name(field));
  return std::ranges::any_of(request.keep, [&](const KeptField& kept) {
    return kept.sways_choice && (parse_count(kept.name) || canonical_name(kept.name) == words) &&
           table.find(kept.name) == field;
  });
}

Error no_vector_error(const FieldTable& table, const ReadRequest& request) {
  return table.error("found no vectors of numbers; the fields are " + table.list_all(),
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
