// Copies some rows of a Parquet file, value by value, under the file's own schema.
//
// Arrow has no types for some of Parquet's, such as intervals, and fewer years than INT96 has. So a copy that
// went through Arrow's arrays would change them.
#pragma once

#include <parquet/file_reader.h>
#include <parquet/file_writer.h>

#include <cstdint>
#include <functional>

namespace hrxdb {

// `to` must have the schema of `from`. Row groups without a kept row are not read.
void copy_parquet_rows(parquet::ParquetFileReader& from,
                       const std::function<bool(std::uint64_t row)>& is_kept, parquet::ParquetFileWriter& to);

}  // namespace hrxdb
