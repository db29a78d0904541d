// Turns every rule into plain engine batches.
//
// An engine knows one k, one bitmap and each query's bounds. A smaller k gives a prefix of a larger one, so
// the other rules can be applied to an engine's list of any *depth*. If they keep k of its hits, or the list
// was not full, that is the answer, and it is the same at every depth. If not, the query is searched again,
// more deeply. The Planner picks each query's next step, and the Sieve applies the rules to its list.
#pragma once

#include "search/request.h"
#include "search/results_builder.h"

namespace hrxdb {

// Adds the answer to each query, in order.
void answer_by_deepening(const Request& request, ResultsBuilder& out);

}  // namespace hrxdb
