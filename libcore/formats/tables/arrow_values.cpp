#include "formats/tables/arrow_values.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "formats/field_choice.h"
#include "formats/printing.h"
#include "formats/tables/arrow_rows.h"

namespace hrxdb {
namespace {

using arrow::Type;
using Kind = Datum::Kind;

bool has_single_values(const arrow::DataType& column) {
  const arrow::DataType& type = plain(column);
  if (type.id() != Type::DICTIONARY) return type.num_fields() == 0;
  return has_single_values(*static_cast<const arrow::DictionaryType&>(type).value_type());
}

template <typename Strings>
Datum string_at(const arrow::Array& array, std::int64_t row) {
  return {Kind::kString, static_cast<const Strings&>(array).GetView(row)};
}

}  // namespace

const arrow::DataType& plain(const arrow::DataType& type) {
  return type.id() == Type::EXTENSION ? *static_cast<const arrow::ExtensionType&>(type).storage_type() : type;
}

const arrow::Array& plain(const arrow::Array& array) {
  return array.type_id() == Type::EXTENSION ? *static_cast<const arrow::ExtensionArray&>(array).storage()
                                            : array;
}

std::optional<ValueType> value_type(const arrow::DataType& type) {
  const auto bytes = static_cast<std::size_t>(type.byte_width());
  if (arrow::is_floating(type.id())) return ValueType{ValueType::Kind::kFloat, bytes};
  if (!arrow::is_integer(type.id())) return std::nullopt;
  const bool is_signed = arrow::is_signed_integer(type.id());
  return ValueType{is_signed ? ValueType::Kind::kSigned : ValueType::Kind::kUnsigned, bytes};
}

const std::byte* address_of(const arrow::Array& numbers, std::int64_t index) {
  const std::int64_t offset = (numbers.offset() + index) * numbers.type()->byte_width();
  return numbers.data()->GetValues<std::byte>(1, offset);
}

std::vector<int> find_path(const arrow::Schema& schema, const std::string& field, const std::string& name) {
  std::vector<int> path;
  const arrow::FieldVector* members = &schema.fields();
  for (std::string rest = field;;) {
    std::vector<Field> fields(members->size());
    std::ranges::transform(*members, fields.begin(),
                           [](const auto& member) { return Field{member->name()}; });
    // A name may hold dots itself.
    const bool is_whole = std::ranges::count(fields, rest, &Field::name) != 0;
    const std::size_t dot = is_whole ? std::string::npos : rest.find('.');
    path.push_back(static_cast<int>(select_field(fields, rest.substr(0, dot), "--keep", name)));
    const arrow::DataType& type = *members->at(path.back())->type();
    if (dot == std::string::npos && has_single_values(type)) return path;
    if (dot == std::string::npos || type.id() != Type::STRUCT) {
      throw data_error(
          fmt::format("{}: --keep {} comes to a {}, but a column holds numbers, booleans or strings", name,
                      excerpt(field), type.ToString()),
          type.id() == Type::STRUCT ? "name one of its fields after a dot" : "");
    }
    members = &type.fields();
    rest.erase(0, dot + 1);
  }
}

std::shared_ptr<arrow::Array> follow_path(const arrow::RecordBatch& batch, std::span<const int> path,
                                          const std::string& name) {
  std::shared_ptr<arrow::Array> array = batch.column(path.front());
  for (const int member : path.subspan(1)) {
    array = checked(static_cast<const arrow::StructArray&>(*array).GetFlattenedField(member), name);
  }
  return array;
}

Datum datum_at(const arrow::Array& column, std::int64_t row, std::string& buffer) {
  const arrow::Array& array = plain(column);
  const Type::type type = array.type_id();
  if (array.IsNull(row)) return {Kind::kNull};
  if (const auto number = value_type(*array.type())) {
    return {Kind::kNumber, buffer = number->print(address_of(array, row))};
  }
  if (type == Type::BOOL) {
    return {Kind::kBoolean, static_cast<const arrow::BooleanArray&>(array).Value(row) ? "true" : "false"};
  }
  if (type == Type::DICTIONARY) {
    const auto& codes = static_cast<const arrow::DictionaryArray&>(array);
    return datum_at(*codes.dictionary(), codes.GetValueIndex(row), buffer);
  }
  if (arrow::is_binary_like(type)) return string_at<arrow::BinaryArray>(array, row);
  if (arrow::is_large_binary_like(type)) return string_at<arrow::LargeBinaryArray>(array, row);
  if (arrow::is_binary_view_like(type)) return string_at<arrow::BinaryViewArray>(array, row);
  if (type == Type::FIXED_SIZE_BINARY) return string_at<arrow::FixedSizeBinaryArray>(array, row);
  buffer = checked(array.GetScalar(row), array.type()->ToString())->ToString();
  return {arrow::is_decimal(type) || type == Type::DURATION ? Kind::kNumber : Kind::kString, buffer};
}

}  // namespace hrxdb
