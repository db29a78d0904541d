// Turns every rule into plain engine batches.
//
// An engine knows one k, one bitmap and each query's bounds. A smaller k gives a prefix of a larger one, so
// the other rules can be applied to a list of any depth: either they keep k of its hits, or the list was not
// full and there are no more, or else the query is searched again, deeper. The answer is the same at every
// depth.
#pragma once

#include "search/request.h"
#include "search/results_builder.h"

namespace hrxdb {

// Adds the answer to each query, in order.
void answer_by_deepening(const Request& request, ResultsBuilder& out);

}  // namespace hrxdb
