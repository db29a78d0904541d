// Numbers the distinct values of a column, so that a search can group rows by them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hrxdb/column.h"
#include "hrxdb/corpus.h"

namespace hrxdb {

struct StoredColumn;

// Returns each row's group number; see Column::groups(). A file whose rows are all excluded is not read, and
// counts as null.
Groups number_groups(const Corpus& corpus, const std::string& column, const RowSet& excluded = {});

// Each segment's whole column, or null for one that lacks it or whose rows are all excluded.
std::vector<const StoredColumn*> read_whole(const Corpus& corpus, const std::string& column,
                                            const RowSet& excluded);

// Converts a whole-numbered double to an integer, so that 2.0 in one file groups with 2 in another.
Value whole_as_integer(const Value& value);

}  // namespace hrxdb
