#include "formats/field_choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "formats/printing.h"

namespace hrxdb {
namespace {

template <typename Test>
std::vector<std::size_t> indexes_where(std::span<const Field> fields, Test test) {
  std::vector<std::size_t> indexes;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (test(fields[i])) indexes.push_back(i);
  }
  return indexes;
}

// A spreadsheet's "Doc Id" is a program's "doc_id".
std::string spelling(std::string_view name) {
  std::string plain = lower_case(name);
  std::ranges::replace_if(plain, [](char c) { return c == ' ' || c == '-'; }, '_');
  return plain;
}

std::optional<std::size_t> find_named(std::span<const Field> fields, std::string_view name) {
  auto found = indexes_where(fields, [&](const Field& field) { return field.name == name; });
  if (found.empty()) {
    found = indexes_where(fields, [&](const Field& field) { return spelling(field.name) == spelling(name); });
  }
  return found.empty() ? std::nullopt : std::optional{found.front()};
}

std::optional<std::size_t> find_field(std::span<const Field> fields, std::string_view selector) {
  if (const auto index = find_named(fields, selector)) return index;
  const std::uint64_t number = parse_count(selector).value_or(0);
  return number >= 1 && number <= fields.size() ? std::optional<std::size_t>{number - 1} : std::nullopt;
}

}  // namespace

bool named_like_vector(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto has = [&](std::string_view part) { return lower.find(part) != std::string::npos; };
  return has("vec") || has("embed") || lower.starts_with("emb") || has("_emb");
}

std::string list_fields(std::span<const Field> fields, std::span<const std::size_t> indexes) {
  constexpr std::size_t kMaxListed = 8;
  std::string list;
  for (std::size_t i = 0; i < indexes.size(); ++i) {
    if (i == kMaxListed) return list + fmt::format(" and {} more", indexes.size() - i);
    if (i > 0) list += i + 1 < indexes.size() ? ", " : " and ";
    const std::string& name = fields[indexes[i]].name;
    list += name.empty() ? std::to_string(indexes[i] + 1) : excerpt(name);
  }
  return list;
}

std::size_t select_field(std::span<const Field> fields, const std::string& selector, const std::string& flag,
                         const std::string& place) {
  if (const auto index = find_field(fields, selector)) return *index;
  const auto all = indexes_where(fields, [](const Field&) { return true; });
  throw data_error(fmt::format("{}: {} names {}, but the fields are {}", place, flag, excerpt(selector),
                               all.empty() ? "none" : list_fields(fields, all)));
}

std::vector<std::size_t> select_kept_fields(std::span<const Field> fields, const ReadRequest& request,
                                            const std::string& place) {
  std::vector<std::size_t> indexes(request.keep.size());
  std::ranges::transform(request.keep, indexes.begin(), [&](const std::string& field) {
    return select_field(fields, field, "--keep", place);
  });
  return indexes;
}

std::optional<std::size_t> choose_vector_field(std::span<const Field> fields, const ReadRequest& request,
                                               const std::string& place) {
  if (const std::string& selector = request.options.vector_field; !selector.empty()) {
    return select_field(fields, selector, request.vector_flag(), place);
  }
  const auto is_vector = [](const Field& field) { return field.kind == Field::Kind::kVector; };
  auto found =
      indexes_where(fields, [&](const Field& f) { return is_vector(f) && named_like_vector(f.name); });
  if (found.empty()) found = indexes_where(fields, is_vector);
  if (found.size() > 1) {
    throw data_error(fmt::format("{}: fields {} each hold a vector", place, list_fields(fields, found)),
                     "choose one with " + request.vector_flag());
  }
  return found.empty() ? std::nullopt : std::optional{found.front()};
}

std::size_t require_vector_field(std::span<const Field> fields, const ReadRequest& request,
                                 const std::string& place) {
  if (const auto index = choose_vector_field(fields, request, place)) return *index;
  const auto all = indexes_where(fields, [](const Field&) { return true; });
  throw data_error(fmt::format("{}: found no vectors of numbers; the fields are {}", place,
                               all.empty() ? "none" : list_fields(fields, all)),
                   "if one does hold them, name it with " + request.vector_flag());
}

std::optional<std::size_t> choose_id_field(std::span<const Field> fields, const ReadRequest& request,
                                           const std::string& place) {
  if (const std::string& selector = request.options.id_field; !selector.empty()) {
    return select_field(fields, selector, request.id_flag(), place);
  }
  for (std::string_view names = kIdNames; !names.empty();) {
    if (const auto index = find_named(fields, take_word(names))) return index;
  }
  const auto texts =
      indexes_where(fields, [](const Field& field) { return field.kind == Field::Kind::kText; });
  const auto keeps_it = [&](const std::string& selector) {
    return find_field(fields, selector) == texts.front();
  };
  if (texts.size() != 1 || std::ranges::any_of(request.keep, keeps_it)) return std::nullopt;
  return texts.front();
}

}  // namespace hrxdb
