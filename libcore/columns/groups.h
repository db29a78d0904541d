// Turns a column into the numbers that a search groups by.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "hrxdb/column.h"
#include "hrxdb/corpus.h"

namespace hrxdb {

// As Column::groups() describes them.
std::vector<std::uint32_t> number_groups(const Corpus::Impl& corpus, std::string_view column);

// One file's 2.0 is in the same group as another's 2.
Value whole_as_integer(const Value& value);

}  // namespace hrxdb
