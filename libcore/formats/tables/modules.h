// Parquet, Arrow and HDF5 are read by modules: their libraries take tens of milliseconds to load.
#pragma once

#include "formats/binary/array_reader.h"
#include "formats/format.h"

namespace hrxdb {

// A module exports a function that returns one of these for each format that it reads:
// hrxdb_FORMAT_reader_v1.
using OpenReader = decltype(Format::open);

extern const Format kParquetFormat, kArrowFormat, kHdf5Format;

// The data set of that name, or nothing if the file has no numbers under it.
std::optional<ShapedArray> read_hdf5_array(const std::shared_ptr<const MappedFile>& file,
                                           const std::string& name);
using ReadArray = decltype(&read_hdf5_array);

}  // namespace hrxdb
