// Parquet, Arrow and HDF5 are read by modules, which are loaded only when a file needs them. Linking their
// libraries would add tens of milliseconds to the start of every tool.
#pragma once

#include "formats/binary/array_reader.h"
#include "formats/format.h"
#include "formats/tables/table_file.h"

struct ArrowArrayStream;

namespace hrxdb {

// For each format, its module exports a function hrxdb_FORMAT_reader_v1() that returns one of these.
using OpenReader = decltype(InputFormat::open);

// The same for hrxdb_FORMAT_table_v1().
using OpenTable = decltype(InputFormat::open_table);

extern const InputFormat kParquetFormat, kArrowFormat, kHdf5Format;

// Writes a table that is in memory as an Arrow stream, and releases it. `name` is for messages.
void save_arrow_stream(ArrowArrayStream& stream, const WriteBytes& write, const std::string& name);

// Returns the data set of that name, or nothing if there is none or it does not hold numbers.
std::optional<ShapedArray> read_hdf5_array(const std::shared_ptr<const MappedFile>& file,
                                           const std::string& name);
using ReadArray = decltype(&read_hdf5_array);

}  // namespace hrxdb
