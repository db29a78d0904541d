// A second implementation of exact search, against which timed answers are checked.
//
// It scores every row by the documented definition, and shares no code with the kernels.
#pragma once

#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

using HitList = std::vector<Hit>;

// A list for each query. That of a query which has no finite score, such as one with NaN, is empty.
// Of a query's own rules, only its exclusions count.
std::vector<HitList> reference_search(const Corpus& corpus, std::span<const float> queries,
                                      const SearchOptions& options, Parallel& parallel,
                                      std::span<const QueryRules> rules = {});

}  // namespace hrxdb::bench
