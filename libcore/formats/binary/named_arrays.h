// Reads a file of named arrays (.npz, .safetensors or HDF5) as a table: one array holds the vectors, and
// others may hold an id or a field for each row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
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

// Gives an array's next item, which is valid until the next call.
using NextItem = std::function<Datum()>;

struct ArrayFile {
  std::string name;
  std::vector<NamedArray> arrays;
  // These take a place in `arrays`. The first is called once, and last.
  std::function<std::unique_ptr<Reader>(std::size_t array, SharedIds ids)> open_rows;
  std::function<NextItem(std::size_t array)> open_items;
};

// A file that has both `train` and `test`, as those of ann-benchmarks do, gives the first as a corpus and the
// second as queries.
std::unique_ptr<Reader> read_named_arrays(const ArrayFile& file, const ReadRequest& request);

// For ArrayFile::open_items: the numbers that lie in `bytes`, which `owner` keeps alive.
NextItem numbers_in(std::span<const std::byte> bytes, ValueType type, std::shared_ptr<const void> owner);

}  // namespace hrxdb
