// Arrow's types as hrxdb sees them, and single values of its arrays.
#pragma once

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "formats/binary/value_type.h"
#include "formats/datum.h"

namespace hrxdb {

// Throws Arrow's complaint about the file `name`, if it has one.
void check(const arrow::Status& status, const std::string& name);

template <typename Value>
Value checked(arrow::Result<Value> result, const std::string& name) {
  check(result.status(), name);
  return std::move(result).ValueUnsafe();
}

// An extension type, such as a tensor, is read as the type that it is stored as.
const arrow::DataType& plain(const arrow::DataType& type);
const arrow::Array& plain(const arrow::Array& array);

bool is_list(const arrow::DataType& type);
bool holds_text(const arrow::DataType& type);
bool holds_bytes(const arrow::DataType& type);
// Whether it is neither a list nor a struct.
bool has_single_values(const arrow::DataType& type);

// Nothing unless it is a type of number.
std::optional<ValueType> value_type(const arrow::DataType& type);
// The same for the numbers in a list, or in a list of lists.
std::optional<ValueType> element_type(const arrow::DataType& type);
const std::byte* address_of(const arrow::Array& numbers, std::int64_t index);

// Consecutive items of one array.
struct Run {
  const arrow::Array* items;
  std::int64_t first;
  std::int64_t count;
};
// A row's list, or else its one value.
Run run_at(const arrow::Array& array, std::int64_t row);

// From a column down to the field that the rest of `path` names. A value is null if a struct on the way is.
// Checks the column first, since Arrow trusts a file's offsets otherwise.
std::shared_ptr<arrow::Array> follow_path(std::shared_ptr<arrow::Array> column, std::span<const int> path,
                                          const std::string& name);

class DatumReader {
 public:
  // Dates and times become strings in ISO 8601's order. The text is valid until the next call.
  Datum at(const arrow::Array& column, std::int64_t row);

 private:
  std::string text_;
  ListDatum list_;
};

// A string's or binary value's bytes as they are.
std::string_view bytes_at(const arrow::Array& array, std::int64_t row);

}  // namespace hrxdb
