// Sorts the rows of a corpus by a column.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/row_set.h"

namespace hrxdb {

// Returns the rows that are not excluded. `order` is "COLUMN", "COLUMN:asc" or "COLUMN:desc". Nulls come last
// either way, and equal values keep the order of their rows. If all strings are dates or times, they are
// sorted as such.
std::vector<std::uint64_t> rows_in_order(const Corpus& corpus, const std::string& order,
                                         const RowSet& excluded);

}  // namespace hrxdb
