// What is behind a Searcher.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "base/aligned_buffer.h"
#include "base/thread_pool.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"
#include "search/limits.h"
#include "search/placement.h"
#include "search/rules/forecast.h"
#include "search/rules/sieve.h"

namespace hrxdb {

struct Searcher::Impl {
  Corpus corpus;
  WarningHandler warn;
  std::unique_ptr<backend::Engine> engine;  // Null if there are no rows.
  // For the work on each query, as a GPU answers faster than one thread reads.
  Parallel parallel;
  Limits limits;
  RowRange rows;                 // Those that the engine holds.
  std::uint64_t row_offset = 0;  // Added to the row that a query's error names, if the corpus is a shard.
  // Whether the engine is an index. A deeper search may then find better hits, so a query's depths must
  // depend on nothing but its own rules.
  bool is_approximate = false;
  Journal* journal = nullptr;  // Of the job that is running, if it can be resumed.
  bool is_busy = false;        // See Turn.
  Forecast forecast;
  SearchStats stats;  // Without the engine's share.

  bool warned_of_bad_rows = false;
  bool warned_of_zero_rows = false;

  // Kept between searches for their memory.
  struct Scratch {
    std::vector<std::string> errors;
    std::vector<std::size_t> members;
    std::vector<float> values;  // Of queries that are searched together but do not lie together.
    std::vector<ScoreBounds> bounds;
    std::vector<std::uint64_t> counts;
    AlignedBuffer<Hit> hits{0};
    std::vector<Sieve> sieves;  // One for each thread.
    Results page;
  } scratch;

  // These two call the engine's, but take an empty batch or corpus too, and then call act_on_census().
  // The counts of the lists are valid until the next search.
  std::span<const std::uint64_t> search(const backend::Batch& batch, std::span<Hit> hits);
  void score_rows(const backend::Batch& batch, backend::RowLists lists, std::span<float> scores);
  // Throws at a bad row, or warns once of those that are skipped, and of zero rows under a cosine metric.
  void act_on_census(Metric metric);

  // Calls work(item, thread) for each item, on several threads if there are enough values to go through.
  template <typename Work>
  void for_each(std::size_t items, std::size_t values_each, const Work& work) const {
    constexpr std::size_t kTaskValues = 1 << 16;
    parallel.for_each(items, kTaskValues / std::max<std::size_t>(values_each, 1) + 1, work);
  }
};

// A searcher whose engine is made elsewhere, as an index's is.
Searcher searcher_around(Corpus corpus, Placement placement, const DeviceOptions& options);

}  // namespace hrxdb
