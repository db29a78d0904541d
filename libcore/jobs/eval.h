// Recall at k: the share of each query's true k nearest rows that are among its first k hits.
#pragma once

#include <cstdint>

#include "hrxdb/error.h"
#include "records/results/result_reader.h"

namespace hrxdb::jobs {

struct Recall {
  std::uint64_t queries = 0;  // Those for which the truth has hits.
  std::uint64_t wanted = 0;   // Their true hits, at most k each. Never 0.
  std::uint64_t found = 0;
  bool ties = true;  // Whether the truth had scores, so that rows tied with its k-th could count.
};

// Throws if the truth cannot belong to the results. Memory stays flat if both order their queries alike.
Recall measure_recall(ResultReader& results, ResultReader& truth, std::uint64_t k,
                      const WarningHandler& warn);

}  // namespace hrxdb::jobs
