// What is behind a Searcher.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "base/thread_pool.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"
#include "search/placement.h"

namespace hrxdb {

struct Searcher::Impl {
  Corpus corpus;
  WarningHandler warn;
  std::unique_ptr<backend::Engine> engine;  // Null for a corpus with no rows.
  std::unique_ptr<ThreadPool>
      pool;           // For checking queries, which a GPU can answer faster than one thread reads.
  SearchStats stats;  // Without the engine's share.

  bool warned_of_bad_rows = false;
  bool warned_of_zero_rows = false;

  // Kept between searches for their memory.
  std::vector<std::size_t> good_queries;  // Their places in the caller's batch.
  std::vector<float> good_values;         // Used only when some query is bad.
  std::vector<std::uint64_t> hit_counts;
};

// A searcher whose engine is made elsewhere, as an index's is.
Searcher searcher_around(Corpus corpus, Placement placement, const DeviceOptions& options);

}  // namespace hrxdb
