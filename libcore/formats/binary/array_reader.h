// Reads a matrix of fixed-size numbers. Most binary formats parse their header and leave the rest to this.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/id_list.h"
#include "base/mapped_file.h"
#include "formats/binary/value_type.h"
#include "formats/reader.h"
#include "io/input.h"

namespace hrxdb {

// Where the numbers are: in a part of a mapped file, or else in the rest of a stream.
struct Payload {
  std::string name;
  std::uint64_t header_bytes = 0;  // Added to the file sizes that error messages show.
  std::shared_ptr<const MappedFile> file;
  std::span<const std::byte> part;
  std::unique_ptr<Input> stream;

  static Payload rest_of(std::unique_ptr<Input> input);
  static Payload part_of(std::shared_ptr<const MappedFile> file, std::span<const std::byte> part);

  // For random access: copies a stream to a temporary file.
  void map_stream();
};

// An array of any shape, whose numbers have not been converted.
struct ShapedArray {
  Payload payload;
  ValueType type;
  std::vector<std::uint64_t> shape;
};

struct ArrayLayout {
  ValueType type;
  std::optional<std::uint64_t> rows;  // If unset, it is computed from the payload's size.
  std::uint64_t dims = 0;
  std::uint32_t max_dims = kMaxDims;
  bool length_prefix = false;  // Each row starts with its dimension, as 32 bits.
  // Empty unless the array is column-major. Then it has the stored column for each of a row's values.
  std::vector<std::uint32_t> columns;
  std::string size_hint;     // The hint for the error that the file has the wrong size.
  std::string surplus_hint;  // If set, it replaces size_hint when the file is too long.
  // If this is not 0, each row is a document: a matrix of vectors of this length, padded with zero vectors.
  std::uint32_t vector_dims = 0;

  // The first axis counts rows, but a one-dimensional array is a single row. Axes of length 1 are ignored.
  // Rows that are matrices are refused, unless `dims` equals their size, which asks to flatten them.
  // With ReadOptions::documents, they are documents.
  static ArrayLayout from_shape(ValueType type, std::span<const std::uint64_t> shape, bool column_major,
                                const std::string& name, const ReadRequest& request);
};

// The ids of all rows, with whatever keeps them alive.
struct SharedIds {
  IdView view;
  std::shared_ptr<const void> owner;

  static SharedIds of(IdList ids);
};

// The number of values in an array of this shape, or UINT64_MAX if that overflows.
std::uint64_t count_values(std::span<const std::uint64_t> shape);

// A file's size is checked at once, before anything is allocated, and a stream's when it ends. `fields`
// supplies the values for ReadRequest::keep, one per row; a field that the file lacks is null there.
std::unique_ptr<Reader> read_array(Payload payload, ArrayLayout layout, SharedIds ids = {},
                                   std::vector<NextItem> fields = {});

// Consumes a header of `bytes` bytes. Throws if it exceeds `limit` or the input ends first. `what` names it.
std::string_view take_header(Input& input, std::uint64_t bytes, std::uint64_t limit, const char* what);

// Throws unless `dims` is from 1 to `max_dims`.
void check_dims(const std::string& name, std::uint64_t dims, std::uint32_t max_dims = kMaxDims);

}  // namespace hrxdb
