// What the files of the arrow module share. arrow_files.cpp opens Parquet and Arrow files, arrow_columns.cpp
// chooses their columns, arrow_rows.cpp turns record batches into rows, and arrow_values.cpp
// reads single values.
#pragma once

#include <arrow/record_batch.h>
#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/mapped_file.h"
#include "formats/binary/value_type.h"
#include "formats/datum.h"
#include "formats/reader.h"

namespace hrxdb {

// If the status is an error, throws it as an error in the file `name`.
void check(const arrow::Status& status, const std::string& name);

template <typename Value>
Value checked(arrow::Result<Value> result, const std::string& name) {
  check(result.status(), name);
  return std::move(result).ValueUnsafe();
}

// An extension type, such as a tensor, is read as the type that it is stored as.
const arrow::DataType& storage_of(const arrow::DataType& type);
const arrow::Array& storage_of(const arrow::Array& array);

bool is_list(const arrow::DataType& type);
bool holds_text(const arrow::DataType& type);
bool holds_bytes(const arrow::DataType& type);
// Whether the type is neither a list nor a struct.
bool has_single_values(const arrow::DataType& type);

// Returns nothing unless the type is an integer or a float.
std::optional<ValueType> value_type(const arrow::DataType& type);
// The type of the numbers in a list, or in a list of lists. Returns nothing for any other type.
std::optional<ValueType> element_type(const arrow::DataType& type);
const std::byte* address_of(const arrow::Array& numbers, std::int64_t index);

// Consecutive items of one array.
struct ItemRange {
  const arrow::Array* items;
  std::int64_t first;
  std::int64_t count;
};
// Returns the items of a row's list. If the array does not hold lists, that is just the row's own value.
ItemRange items_at(const arrow::Array& array, std::int64_t row);

// Returns the nested field of `column` that path[1], path[2] and so on select. A value is null if any struct
// above it is. It validates the column first, because Arrow does not check a file's offsets by itself.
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

// The raw bytes of a string or binary value.
std::string_view bytes_at(const arrow::Array& array, std::int64_t row);

// Identifies a field: its column's index, then its index in each nested struct. Empty means no field.
using ArrowPath = std::vector<int>;

// A pandas index such as 0, 1, 2, which is described in the metadata instead of being stored as a column.
struct RangeIndex {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t size = 0;
};

struct ArrowTable {
  std::string name;
  std::shared_ptr<arrow::Schema> schema;
  std::optional<std::int64_t> rows;  // Unset for a stream, which does not state it.
  // Returns the first rows of one column, or null if there are none.
  std::function<std::shared_ptr<arrow::Array>(int column)> sample;
};

// The fields to read.
struct TableColumns {
  std::vector<ArrowPath> vector;  // One field that holds the whole vector, or one field for each value.
  // Spark's vector struct has this field, which is not null in rows that are sparse.
  ArrowPath sparse_indices;
  ArrowPath id;
  std::optional<RangeIndex> range_id;
  std::vector<ArrowPath> kept;
  FileFacts facts;

  static TableColumns choose(const ArrowTable& table, const ReadRequest& request);
};

// Returns null at the end.
using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;

// `file` is the mapping that the batches may point into, or null.
std::unique_ptr<Reader> read_batches(NextBatch next, TableColumns columns, const ReadRequest& request,
                                     std::string name, std::shared_ptr<const MappedFile> file);

}  // namespace hrxdb
