// The eval job, for result files that are already open.
#pragma once

#include <cstdint>

#include "hrxdb/jobs.h"
#include "records/results/result_reader.h"

namespace hrxdb::jobs {

// Memory use stays flat if both files have their queries in the same order.
Evaluation measure_recall(ResultReader& results, ResultReader& truth, std::uint64_t k,
                          const JobControl& control);

}  // namespace hrxdb::jobs
