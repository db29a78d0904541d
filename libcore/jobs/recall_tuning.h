// Tunes the effort of a job's index to reach a target recall, on a random sample of the job's own queries.
#pragma once

#include <optional>

#include "hrxdb/jobs.h"
#include "records/queries/query_options.h"

namespace hrxdb::jobs {

// Makes the queries readable twice, once for the sample and once for the job, by copying a pipe to a
// temporary file. Throws for interactive queries from a pipe, which cannot wait for that.
void prepare_for_sampling(QueryOptions& queries);

struct TunedSearcher {
  Searcher searcher;
  std::optional<RecallReport> report;  // Empty if there were too few queries to tune on.
};

// Half of the sample chooses the effort, and the other half measures the recall. If `queries` is empty, rows
// of the corpus are sampled instead.
TunedSearcher tuned_searcher(const Corpus& corpus, const std::optional<QueryOptions>& queries,
                             const JobOptions& given, const SearchOptions& options,
                             const DeviceOptions& device, const JobControl& control);

}  // namespace hrxdb::jobs
