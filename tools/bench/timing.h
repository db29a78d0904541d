// Times the searches of a trial.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/engine.h"
#include "base/thread_pool.h"
#include "bench/check.h"
#include "bench/trial.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

// Times in seconds, in the order taken.
using Samples = std::vector<double>;

// Both need at least one sample. The percentile goes by nearest rank, so it is one of the samples.
double median(Samples samples);
double percentile_95(Samples samples);

struct Timings {
  Samples read_control;
  Samples scan;
  Samples search;      // From queries on the host to hits on the host.
  Samples warmups;     // Whole searches. The first may wait for the rows to reach the device.
  Samples one_by_one;  // A sample for each query that was searched alone.

  // Counts only the timed searches. The bytes are those held after the last.
  SearchStats stats;
  std::optional<backend::KernelResources> resources;  // Of the timed scan, on a GPU.

  std::uint64_t winners = 0;  // How many rows had enough votes in the first timed vote, or a match.

  Verdict against_reference;
  Verdict against_batch;  // Compares the one-by-one answers with those of the batch.
};

// Each round times the read control (just reading every row), a search and a scan, so that drift in the
// machine's speed affects all three alike. Then the first `one_by_one` queries of the last batch, if it had
// several, are searched singly.
Timings time_trial(const Trial& trial, Searcher& searcher, const AnswerKey& key, std::uint64_t one_by_one,
                   Parallel& parallel);

}  // namespace hrxdb::bench
