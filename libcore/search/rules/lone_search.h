// A query that would be a burden to a batch: its list is too long for memory, or its own lists name a great
// many rows. It gets passes of its own, with those lists in the bitmap.
#pragma once

#include <cstddef>
#include <cstdint>

#include "io/spill_buffer.h"
#include "search/request.h"

namespace hrxdb {

// Each search for a list that came up short goes this many times as deep as the last.
inline constexpr std::uint64_t kDeepening = 8;

// Writes the query's hits to `hits`, or gives it an error. The first pass goes to `depth`.
void search_alone(const Request& request, std::size_t query, std::uint64_t depth, SpillBuffer& hits);

}  // namespace hrxdb
