// Applies ReadOptions::prefix. Rows are narrowed where they lie: they keep their stride, and nothing is
// copied.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/row_block.h"

namespace hrxdb {

class TableFile;
class VectorCursor;

// The first `prefix` values of each row, or all of them if it is 0. Throws if the rows have fewer, unless
// their width is not known yet. `name` is their file.
RowBlock first_values(RowBlock rows, std::uint32_t prefix, const std::string& name);

// Like TableFile::read_vectors(), but gives only the first `dims` values of each row. The rest are decoded
// and dropped, because a table stores whole rows one after another.
std::unique_ptr<VectorCursor> read_first_values(const TableFile& table, std::size_t group,
                                                std::uint32_t dims);

}  // namespace hrxdb
