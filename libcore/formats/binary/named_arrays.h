// Reads a file of named arrays (.npz, .safetensors or HDF5) as a table: one array holds the vectors, and
// others may hold an id or a field for each row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/binary/array_reader.h"
#include "formats/binary/value_type.h"
#include "formats/reader.h"

namespace hrxdb {

struct NamedArray {
  std::string name;
  std::vector<std::uint64_t> shape;
  std::optional<ValueType> type;  // If it holds numbers that can be read.
  bool is_text = false;
  bool is_pickle = false;
};

struct ArrayFile {
  std::string name;
  std::vector<NamedArray> arrays;
  // Both take an index into `arrays`. open_rows is called once, after all calls to open_items.
  std::function<std::unique_ptr<Reader>(std::size_t array, SharedIds, std::vector<NextItem>)> open_rows;
  std::function<NextItem(std::size_t array)> open_items;
};

// If the file has both `train` and `test`, as in ann-benchmarks, they are the corpus and the queries.
std::unique_ptr<Reader> read_named_arrays(const ArrayFile& file, const ReadRequest& request);

}  // namespace hrxdb
