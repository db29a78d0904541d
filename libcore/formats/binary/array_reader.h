// Reads a matrix of fixed-size numbers, which is what every binary format comes down to past its header.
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
  std::uint64_t header_bytes = 0;  // Counted in the sizes that messages give.
  std::shared_ptr<const MappedFile> file;
  std::span<const std::byte> part;
  std::unique_ptr<Input> stream;

  static Payload rest_of(std::unique_ptr<Input> input);
  static Payload part_of(std::shared_ptr<const MappedFile> file, std::span<const std::byte> part);

  // For random access: copies a stream to a temporary file.
  void map_stream();
};

// Numbers in their file's own type.
struct ShapedArray {
  Payload payload;
  ValueType type;
  std::vector<std::uint64_t> shape;
};

struct ArrayLayout {
  ValueType type;
  std::optional<std::uint64_t> rows;  // If no header says, the payload's size does.
  std::uint64_t dims = 0;
  std::uint32_t max_dims = kMaxDims;
  bool length_prefix = false;  // Each row starts with its dimension, as 32 bits.
  // For a column-major array: where each of a row's values is among the columns. Otherwise empty.
  std::vector<std::uint32_t> columns;
  std::string size_hint;     // The likely cure if the size is wrong.
  std::string surplus_hint;  // If set, the same for a file that is too long.

  // The first axis counts rows, unless it is the only one. The others are flattened only if all but one
  // have the length 1, or the request gives their product as its dimensions.
  static ArrayLayout from_shape(ValueType type, std::span<const std::uint64_t> shape, bool column_major,
                                const std::string& name, const ReadRequest& request);
};

// The ids of all rows, with whatever keeps them alive.
struct SharedIds {
  IdView view;
  std::shared_ptr<const void> owner;

  static SharedIds of(IdList ids);
};

// A file's size is checked at once, before anything is allocated, and a stream's when it ends.
std::unique_ptr<Reader> read_array(Payload payload, ArrayLayout layout, SharedIds ids = {});

// Throws unless `dims` is from 1 to `max_dims`.
void check_dims(const std::string& name, std::uint64_t dims, std::uint32_t max_dims = kMaxDims);

}  // namespace hrxdb
