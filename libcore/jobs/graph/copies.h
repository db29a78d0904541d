// Finds rows that a k-NN graph need never score, because enough earlier rows are identical to them.
//
// No floor can separate identical rows, so each query near n copies of a row must score them all, and n such
// queries take n² exact scores. But ties go to the lower row, so only the first few copies can ever be hits.
#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"

namespace hrxdb::jobs {

// The options' excluded rows, and rows that have at least `kept` earlier copies that the options allow. It
// may overlook a row of which there are under a few hundred copies, as those cost little.
RowSet without_surplus_copies(const Corpus& corpus, const SearchOptions& options, std::uint64_t kept,
                              const Parallel& parallel);

}  // namespace hrxdb::jobs
