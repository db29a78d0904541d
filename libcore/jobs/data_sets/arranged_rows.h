// Gives the jobs for pairs, matches and duplicates their options `against`, `prefer` and `kept_path`.
//
// The search itself knows nothing of these. It gets one corpus, in which the two are joined and the rows are
// in the preferred order, and a sink that translates its records back.
#pragma once

#include "hrxdb/jobs.h"

namespace hrxdb::jobs {

template <typename Record>
using FindRecords = SearchStats (*)(const Corpus& corpus, const JobOptions& options, Sink<Record>& out,
                                    const JobControl& control);

// The rows of `against` come last. `find` is to take the others as `query_rows`, and those as the filter's
// `rows`.
SearchStats with_arranged_rows(FindRecords<PairRecord> find, const Corpus& corpus, const JobOptions& options,
                               Sink<PairRecord>& out, const JobControl& control);

// The rows of `against` come last, and `find` is to search each part with the rows of the other.
SearchStats with_arranged_rows(FindRecords<MatchRecord> find, const Corpus& corpus, const JobOptions& options,
                               Sink<MatchRecord>& out, const JobControl& control);

// The rows of `against` come first; see Job::settled_rows.
SearchStats with_arranged_rows(FindRecords<DedupRecord> find, const Corpus& corpus, const JobOptions& options,
                               Sink<DedupRecord>& out, const JobControl& control);

}  // namespace hrxdb::jobs
