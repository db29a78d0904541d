// The topk operation: finds the highest scores in each row of a matrix.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/arrays.h"
#include "kernels/contract/key.h"

namespace hrxdb::arrays {

// Writes each row of the matrix as a query, whose hits are columns. It holds one batch of rows at a time.
void write_top_k(const ArrayOptions& options, const JobControl& control);

// Decodes one row's keys from Selector::fetch(), and appends them as hits.
void append_hits(std::span<const kernels::Key> keys, std::vector<Hit>& hits);

}  // namespace hrxdb::arrays
