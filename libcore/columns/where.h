// Evaluates several `where` conditions together.
#pragma once

#include <span>
#include <string>

#include "hrxdb/corpus.h"
#include "hrxdb/row_set.h"

namespace hrxdb {

// The rows that pass them all. A file is not read if its partition keys settle that.
RowSet rows_passing_all(const Corpus& corpus, std::span<const std::string> conditions, unsigned threads = 0);

}  // namespace hrxdb
