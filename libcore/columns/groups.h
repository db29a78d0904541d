// Numbers the distinct values of a column, so that a search can group rows by them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "hrxdb/column.h"
#include "hrxdb/corpus.h"

namespace hrxdb {

// Returns each row's group number; see Column::groups().
std::vector<std::uint32_t> number_groups(const Corpus::Impl& corpus, std::string_view column);

// Converts a whole-numbered double to an integer, so that 2.0 in one file groups with 2 in another.
Value whole_as_integer(const Value& value);

}  // namespace hrxdb
