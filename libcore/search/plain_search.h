// Searches whose rules are all an engine's own. It writes the hits straight to the results.
#pragma once

#include "search/request.h"
#include "search/results_builder.h"

namespace hrxdb {

// Whether the engine's lists are the answers, and worth the room that k takes.
bool is_plain(const Request& request);

// Adds the answer to each query, in order.
void answer_plainly(const Request& request, ResultsBuilder& out);

}  // namespace hrxdb
