#include "formats/binary/named_arrays.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "formats/field_choice.h"

namespace hrxdb {
namespace {

// How much an array looks like the vectors.
int rank(const NamedArray& array, std::span<const NamedArray> all, Role role) {
  const auto has = [&](const char* name) { return std::ranges::count(all, name, &NamedArray::name) != 0; };
  if (!array.type) return 0;
  if (array.shape.size() < 2) return all.size() == 1 ? 1 : 0;
  if (array.name == (role == Role::kCorpus ? "train" : "test") && has("train") && has("test")) return 4;
  return array.type->is_integer() ? 2 : 3;
}

std::size_t choose_vectors(std::span<const NamedArray> arrays, const ReadRequest& request,
                           const std::string& name) {
  int best = 1;
  for (const NamedArray& array : arrays) best = std::max(best, rank(array, arrays, request.role));
  std::vector<Field> fields;
  for (const NamedArray& array : arrays) {
    fields.push_back(
        {array.name, rank(array, arrays, request.role) == best ? Field::Kind::kVector : Field::Kind::kOther});
  }
  return require_vector_field(fields, request, name);
}

std::optional<std::size_t> choose_ids(std::span<const NamedArray> arrays, std::uint64_t rows,
                                      const ReadRequest& request, const std::string& name) {
  const auto fits = [&](const NamedArray& array) {
    return array.shape == std::vector{rows} && (array.is_text || (array.type && array.type->is_integer()));
  };
  std::vector<Field> fields;
  for (const NamedArray& array : arrays) {
    Field& field =
        fields.emplace_back(Field{array.name, array.is_text ? Field::Kind::kText : Field::Kind::kOther});
    if (!request.options.id_field.empty()) continue;
    if (field.name.ends_with("ids")) field.name.pop_back();  // Arrays are named in the plural.
    if (!fits(array)) field = {};
  }
  const auto index = choose_id_field(fields, request, name);
  if (index && !fits(arrays[*index])) {
    throw data_error(fmt::format("{}: {} names '{}', which is not a list of {} strings or integers", name,
                                 request.id_flag(), arrays[*index].name, rows));
  }
  return index;
}

}  // namespace

ArrayChoice choose_arrays(std::span<const NamedArray> arrays, const ReadRequest& request,
                          const std::string& name) {
  const std::size_t vectors = choose_vectors(arrays, request, name);
  const std::vector<std::uint64_t>& shape = arrays[vectors].shape;
  return {vectors, choose_ids(arrays, shape.size() > 1 ? shape.front() : 1, request, name)};
}

IdList integer_ids(std::span<const std::byte> values, ValueType type) {
  IdList ids;
  for (std::size_t at = 0; at + type.bytes <= values.size(); at += type.bytes) {
    ids.push_back(type.print(&values[at]));
  }
  return ids;
}

}  // namespace hrxdb
