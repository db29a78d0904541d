// Classifies and converts Arrow's types, and reads single values from its arrays.
#include "formats/tables/arrow_module.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/errors.h"
#include "base/printing.h"

namespace hrxdb {
namespace {

using arrow::Type;

template <typename List>
ItemRange list_items(const arrow::Array& array, std::int64_t row) {
  const auto& list = static_cast<const List&>(array);
  return {list.values().get(), list.value_offset(row), list.value_length(row)};
}

bool is_uuid(const arrow::DataType& type) {
  return type.id() == Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.uuid";
}

void append_json(std::string& out, const arrow::Array& array, std::int64_t row) {
  DatumReader reader;
  append_json(out, reader.at(array, row));
}

void append_members(std::string& out, const arrow::StructArray& array, std::int64_t row) {
  for (int i = 0; i < array.num_fields(); ++i) {
    append_json_string(i == 0 ? out : out += ',', array.type()->field(i)->name());
    append_json(out += ':', *array.field(i), row);
  }
}

void append_entries(std::string& out, const arrow::MapArray& map, std::int64_t row) {
  DatumReader keys;
  for (std::int64_t i = map.value_offset(row); i < map.value_offset(row + 1); ++i) {
    append_json_string(i == map.value_offset(row) ? out : out += ',', keys.at(*map.keys(), i).text);
    append_json(out += ':', *map.items(), i);
  }
}

// A list becomes an array, and a struct or a map an object.
std::string nested_as_json(const arrow::Array& array, std::int64_t row) {
  std::string json = is_list(*array.type()) ? "[" : "{";
  if (array.type_id() == Type::STRUCT) {
    append_members(json, static_cast<const arrow::StructArray&>(array), row);
  } else if (array.type_id() == Type::MAP) {
    append_entries(json, static_cast<const arrow::MapArray&>(array), row);
  } else {
    const ItemRange list = items_at(array, row);
    for (std::int64_t i = 0; i < list.count; ++i)
      append_json(i == 0 ? json : json += ',', *list.items, list.first + i);
  }
  return json += is_list(*array.type()) ? ']' : '}';
}

}  // namespace

Error joined_files_error(const std::string& name) {
  return data_error(name + ": more data follows the table, as if several files were joined into one",
                    "keep the files apart, and name them all or their directory");
}

void check(const arrow::Status& status, const std::string& name) {
  const std::string& message = status.message();
  if (!status.ok()) throw file_error(name, "{}", message.substr(0, message.find('\n')));
}

const arrow::DataType& storage_of(const arrow::DataType& type) {
  return type.id() == Type::EXTENSION ? *static_cast<const arrow::ExtensionType&>(type).storage_type() : type;
}

const arrow::Array& storage_of(const arrow::Array& array) {
  return array.type_id() == Type::EXTENSION ? *static_cast<const arrow::ExtensionArray&>(array).storage()
                                            : array;
}

bool is_list(const arrow::DataType& type) {
  return type.id() == Type::LIST || type.id() == Type::LARGE_LIST || type.id() == Type::FIXED_SIZE_LIST;
}

bool holds_text(const arrow::DataType& type) {
  if (type.id() == Type::DICTIONARY) {
    return holds_text(*static_cast<const arrow::DictionaryType&>(type).value_type());
  }
  return arrow::is_string(type.id()) || type.id() == Type::STRING_VIEW;
}

bool holds_bytes(const arrow::DataType& type) {
  return arrow::is_binary(type.id()) || type.id() == Type::BINARY_VIEW ||
         type.id() == Type::FIXED_SIZE_BINARY;
}

bool has_single_values(const arrow::DataType& type) {
  if (storage_of(type).id() != Type::DICTIONARY) return storage_of(type).num_fields() == 0;
  return has_single_values(*static_cast<const arrow::DictionaryType&>(storage_of(type)).value_type());
}

std::optional<ValueType> element_type(const arrow::DataType& type) {
  if (!is_list(storage_of(type))) return std::nullopt;
  const arrow::DataType& item = *storage_of(type).field(0)->type();
  return value_type(is_list(item) ? *item.field(0)->type() : item);
}

std::optional<ValueType> value_type(const arrow::DataType& type) {
  const auto bytes = static_cast<std::size_t>(type.byte_width());
  if (arrow::is_floating(type.id())) return ValueType{NumberKind::kFloat, bytes};
  if (!arrow::is_integer(type.id())) return std::nullopt;
  const bool is_signed = arrow::is_signed_integer(type.id());
  return ValueType{is_signed ? NumberKind::kSigned : NumberKind::kUnsigned, bytes};
}

ColumnType column_type(const arrow::DataType& type) {
  const arrow::DataType& stored = storage_of(type);
  const Type::type id = stored.id();
  if (id == Type::DICTIONARY)
    return column_type(*static_cast<const arrow::DictionaryType&>(stored).value_type());
  if (id == Type::BOOL) return ColumnType::kBoolean;
  if (arrow::is_decimal(id) && static_cast<const arrow::DecimalType&>(stored).scale() == 0)
    return ColumnType::kInteger;
  if (arrow::is_integer(id) || id == Type::DURATION) return ColumnType::kInteger;
  if (arrow::is_floating(id) || arrow::is_decimal(id)) return ColumnType::kFloat;
  return is_list(stored) || id == Type::STRUCT || id == Type::MAP ? ColumnType::kJson : ColumnType::kString;
}

const std::byte* address_of(const arrow::Array& numbers, std::int64_t index) {
  const std::int64_t offset = (numbers.offset() + index) * numbers.type()->byte_width();
  return numbers.data()->GetValues<std::byte>(1, offset);
}

ItemRange items_at(const arrow::Array& array, std::int64_t row) {
  switch (array.type_id()) {
    case Type::LIST: return list_items<arrow::ListArray>(array, row);
    case Type::LARGE_LIST: return list_items<arrow::LargeListArray>(array, row);
    case Type::FIXED_SIZE_LIST: return list_items<arrow::FixedSizeListArray>(array, row);
    default: return {&array, row, 1};
  }
}

std::shared_ptr<arrow::Array> follow_path(std::shared_ptr<arrow::Array> column, std::span<const int> path,
                                          const std::string& name) {
  check(column->ValidateFull(), name);
  for (const int member : path.subspan(1)) {
    column =
        checked(static_cast<const arrow::StructArray&>(storage_of(*column)).GetFlattenedField(member), name);
  }
  return column;
}

std::shared_ptr<arrow::DataType> plain_type(const std::shared_ptr<arrow::DataType>& type,
                                            Dictionaries dictionaries) {
  arrow::FieldVector members = type->fields();
  for (auto& member : members) member = member->WithType(plain_type(member->type(), dictionaries));
  switch (type->id()) {
    case Type::STRING_VIEW: return arrow::large_utf8();
    case Type::BINARY_VIEW: return arrow::large_binary();
    case Type::LIST: return arrow::list(members[0]);
    case Type::LARGE_LIST: return arrow::large_list(members[0]);
    case Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(members[0],
                                    static_cast<const arrow::FixedSizeListType&>(*type).list_size());
    case Type::STRUCT: return arrow::struct_(members);
    case Type::MAP:
      return std::make_shared<arrow::MapType>(members[0],
                                              static_cast<const arrow::MapType&>(*type).keys_sorted());
    case Type::DICTIONARY: break;
    default: return type;
  }
  const auto& codes = static_cast<const arrow::DictionaryType&>(*type);
  const auto values = plain_type(codes.value_type(), dictionaries);
  return dictionaries == Dictionaries::kKept ? arrow::dictionary(codes.index_type(), values, codes.ordered())
                                             : values;
}

std::shared_ptr<arrow::Array> cast(const std::shared_ptr<arrow::Array>& array,
                                   const std::shared_ptr<arrow::DataType>& type, const std::string& name) {
  return array->type()->Equals(type) ? array : checked(arrow::compute::Cast(*array, type), name);
}

std::shared_ptr<arrow::Array> take(const std::shared_ptr<arrow::Array>& array,
                                   std::span<const std::int64_t> places, const std::string& name) {
  arrow::Int64Builder indices;
  check(indices.Reserve(std::ssize(places)), name);
  for (const std::int64_t place : places)
    place < 0 ? indices.UnsafeAppendNull() : indices.UnsafeAppend(place);
  const auto plain = cast(array, plain_type(array->type(), Dictionaries::kKept), name);
  return cast(checked(arrow::compute::Take(*plain, *checked(indices.Finish(), name)), name), array->type(),
              name);
}

std::string_view bytes_at(const arrow::Array& array, std::int64_t row) {
  const Type::type type = array.type_id();
  if (type == Type::DICTIONARY) {
    const auto& codes = static_cast<const arrow::DictionaryArray&>(array);
    return bytes_at(*codes.dictionary(), codes.GetValueIndex(row));
  }
  if (arrow::is_binary_like(type)) return static_cast<const arrow::BinaryArray&>(array).GetView(row);
  if (arrow::is_large_binary_like(type)) {
    return static_cast<const arrow::LargeBinaryArray&>(array).GetView(row);
  }
  if (arrow::is_binary_view_like(type)) return static_cast<const arrow::BinaryViewArray&>(array).GetView(row);
  return static_cast<const arrow::FixedSizeBinaryArray&>(array).GetView(row);
}

Datum DatumReader::at(const arrow::Array& column, std::int64_t row) {
  const arrow::Array& array = storage_of(column);
  const arrow::DataType& type = *array.type();
  if (array.IsNull(row)) return {DatumKind::kNull};
  if (const auto number = value_type(type)) {
    return {DatumKind::kNumber, text_ = number->print(address_of(array, row))};
  }
  if (type.id() == Type::BOOL) {
    return {DatumKind::kBoolean,
            static_cast<const arrow::BooleanArray&>(array).Value(row) ? "true" : "false"};
  }
  if (type.id() == Type::DICTIONARY) {
    const auto& codes = static_cast<const arrow::DictionaryArray&>(array);
    return at(*codes.dictionary(), codes.GetValueIndex(row));
  }
  if (holds_text(type) || holds_bytes(type)) {
    const std::string_view bytes = bytes_at(array, row);
    const bool is_packed = holds_bytes(type) && (is_uuid(*column.type()) || is_packed_uuid(bytes));
    return {DatumKind::kString, is_packed ? text_ = uuid_text(bytes) : bytes};
  }
  if (column_type(type) == ColumnType::kJson) return {DatumKind::kJson, text_ = nested_as_json(array, row)};
  text_ = checked(array.GetScalar(row), type.ToString())->ToString();
  return {
      arrow::is_decimal(type.id()) || type.id() == Type::DURATION ? DatumKind::kNumber : DatumKind::kString,
      text_};
}

}  // namespace hrxdb
