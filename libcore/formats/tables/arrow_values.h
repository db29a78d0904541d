// Single values of Arrow's arrays: ids and kept fields.
#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/binary/value_type.h"
#include "formats/datum.h"

namespace hrxdb {

// An extension type, such as a tensor, is read as the type that it is stored as.
const arrow::DataType& plain(const arrow::DataType& type);
const arrow::Array& plain(const arrow::Array& array);

// Nothing unless it is a type of number.
std::optional<ValueType> value_type(const arrow::DataType& type);
const std::byte* address_of(const arrow::Array& numbers, std::int64_t index);

// The way to the field that --keep names, through structs if it has dots. Throws unless it leads to values
// that datum_at() reads. `name` is the file's.
std::vector<int> find_path(const arrow::Schema& schema, const std::string& field, const std::string& name);
// A value is null if a struct on the way is.
std::shared_ptr<arrow::Array> follow_path(const arrow::RecordBatch& batch, std::span<const int> path,
                                          const std::string& name);

// Dates and times become strings that sort in order. The text may lie in `buffer`.
Datum datum_at(const arrow::Array& column, std::int64_t row, std::string& buffer);

}  // namespace hrxdb
