// What storing FP32 rows as FP16 would do to the answers.
#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "bench/trial.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

struct RoundingEffect {
  std::uint64_t queries = 0;
  std::uint64_t hits = 0;              // In the answers from the FP32 rows.
  std::uint64_t kept_hits = 0;         // Those whose rows are in the answers from the FP16 rows too.
  std::uint64_t same_lists = 0;        // With the same rows in the same order.
  double largest_score_change = 0;     // Among the kept hits.
  std::uint64_t overflowing_rows = 0;  // Too large for FP16, and so left out of the rounded rows.
};

// Answers the trial's first timed queries, 256 at most, with `searcher` and from a rounded copy of the rows.
RoundingEffect measure_rounding(const Trial& trial, Searcher& searcher, DeviceOptions device,
                                Parallel& parallel);

}  // namespace hrxdb::bench
