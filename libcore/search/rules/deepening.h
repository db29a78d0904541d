// Applies the rules that engines do not know, such as per-query k, exclusions and grouping, by searching
// deeper than k and filtering the hits.
//
// An engine takes only one k, one bitmap of excluded rows, and each query's score bounds. The k given to the
// engine is called the depth. A shallower list is a prefix of a deeper one, so if filtering leaves k hits, or
// the list was not full, the answer is the same at every depth. Otherwise the query is searched again, more
// deeply. Planner picks each query's next step, and PostFilter filters its list.
#pragma once

#include "io/spill_buffer.h"
#include "search/request.h"
#include "search/results_builder.h"

namespace hrxdb {

// Adds each query's answer to `out`, in order.
void answer_by_deepening(const Request& request, ResultsBuilder& out);

// When a list has too few hits after filtering, the next search goes this many times as deep.
inline constexpr std::uint64_t kDeepening = 8;

// Searches for one query by itself, with all its exclusions in the engine's bitmap, starting at `depth`.
// Writes its hits to `hits`, or gives it an error. The list may be larger than memory.
void search_alone(const Request& request, std::size_t query, std::uint64_t depth, SpillBuffer& hits);

}  // namespace hrxdb
