// What the files of the arrow module share:
//
//   arrow_parquet.cpp, arrow_ipc.cpp   the two formats
//   arrow_columns.cpp                  chooses the vector, the id and the other fields
//   arrow_rows.cpp                     turns record batches into rows
//   arrow_table.cpp                    reads single columns and row groups, in either format
//   arrow_output.cpp                   writes tables
//   arrow_values.cpp                   reads single values, and converts types
//
// Arrow's own thread pools are never used, so that `threads` limits the whole process.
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

// The error for a file that has a second table after its own.
Error joined_files_error(const std::string& name);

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
// The type of the rows that come from a column of vectors.
DType vector_dtype(const arrow::DataType& type, const ReadRequest& request);
ColumnType column_type(const arrow::DataType& type);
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

// Arrow cannot pick rows from an array of string views, nor join arrays that have different dictionaries.
// These replace such types at any depth, by plain strings and by the dictionary's values.
enum class Dictionaries : bool { kDecoded, kKept };
std::shared_ptr<arrow::DataType> plain_type(const std::shared_ptr<arrow::DataType>& type,
                                            Dictionaries dictionaries = Dictionaries::kDecoded);
std::shared_ptr<arrow::Array> cast(const std::shared_ptr<arrow::Array>& array,
                                   const std::shared_ptr<arrow::DataType>& type, const std::string& name);
// Picks rows, and keeps the type. The place -1 gives a null.
std::shared_ptr<arrow::Array> take(const std::shared_ptr<arrow::Array>& array,
                                   std::span<const std::int64_t> places, const std::string& name);

class DatumReader {
 public:
  // Dates and times become strings in ISO 8601's order. The text is valid until the next call.
  Datum at(const arrow::Array& column, std::int64_t row);

 private:
  std::string text_;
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

  [[nodiscard]] std::int64_t at(std::uint64_t row) const {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(start) +
                                     static_cast<std::uint64_t>(step) * row);
  }
};

struct ArrowField {
  std::string name;
  ArrowPath path;  // Empty for a RangeIndex.
  std::shared_ptr<arrow::DataType> type;
  bool is_listed = false;  // As in TableField.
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
  bool is_id_range = false;
  std::vector<ArrowPath> kept;
  std::vector<ArrowField> named;  // For ReadRequest::keeps_all.
  RangeIndex range;
  std::uint64_t first_row = 0;  // Where in the file the reading starts.
  FileFacts facts;
  // If each row is a document in a tensor of a fixed shape, how many vectors that has room for.
  std::uint32_t tensor_length = 0;
};

struct ColumnChoice {
  TableColumns columns;
  std::vector<ArrowField> fields;  // All that the file has.
  std::optional<std::size_t> id_field;
};

ColumnChoice choose_columns(const ArrowTable& table, const ReadRequest& request);

// Returns null at the end.
using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;

// `file` is the mapping that the batches may point into, or null.
std::unique_ptr<Reader> read_batches(NextBatch next, TableColumns columns, const ReadRequest& request,
                                     std::string name, std::shared_ptr<const MappedFile> file);

}  // namespace hrxdb
