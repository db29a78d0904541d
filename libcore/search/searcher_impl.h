// The internals of a Searcher: its engine, its memory limits and its reusable buffers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "backend/sub_batch.h"
#include "base/aligned_buffer.h"
#include "base/thread_pool.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"
#include "search/placement.h"
#include "search/rules/depth_estimates.h"
#include "search/rules/post_filter.h"

namespace hrxdb {

// Limits on the memory of a search. None of them changes a result, and tests make them all tiny.
struct Limits {
  // The most hits on a page, and in the lists of one engine batch. At least `depth`.
  std::size_t hits = 2 << 20;
  // The longest list to ask of an engine. A longer one is merged from lists of ranges of this many rows.
  std::uint64_t depth = 1 << 20;
  // Once filtering removes this many of a query's hits, searching it alone with its own bitmap of excluded
  // rows costs less than going deeper.
  std::uint64_t dropped = 4096;
  // A query whose only_rows list is longer than this is also searched alone, with a bitmap.
  std::size_t listed = 1 << 18;

  // The limits for a memory budget, where 0 means none. A GPU's workspace takes some hundreds of bytes for
  // each place in a list.
  static Limits within(std::uint64_t memory_bytes) {
    Limits limits;
    if (memory_bytes != 0) limits.depth = std::clamp<std::uint64_t>(memory_bytes / 1024, 1024, limits.depth);
    return limits;
  }
};

struct Searcher::Impl {
  Corpus corpus;
  WarningHandler warn;
  std::unique_ptr<backend::Engine> engine;  // Null if there are no rows.
  // For per-query work on the host. One thread could not keep up with a GPU.
  Parallel parallel;
  Limits limits;
  RowRange rows;                 // The rows that the engine holds.
  std::uint64_t row_offset = 0;  // For a shard, added to the row numbers in queries' errors.
  // Whether the engine is an index. A deeper search may then find better hits, so a query's depths must
  // depend on nothing but its own rules.
  bool is_approximate = false;
  Journal* journal = nullptr;  // Set while a job that can be resumed is running.
  bool is_busy = false;        // See ReentrancyGuard.
  DepthEstimates estimates;
  SearchStats stats;  // Does not include the engine's own statistics.

  backend::RowStats warned;  // The counts that warnings have given so far.

  // Buffers that are kept between searches to avoid allocating.
  struct Scratch {
    std::vector<std::string> errors;
    std::vector<std::size_t> members;
    std::vector<std::size_t> starts;  // See Batch::starts. Empty if each query is one vector.
    std::vector<ScoreBounds> bounds;  // One for each query of the request, or empty if none has bounds.
    SubBatch sub_batch;
    std::vector<std::uint64_t> counts;
    AlignedBuffer<Hit> hits{0};
    std::vector<PostFilter> filters;  // One for each thread.
    Results page;
  } scratch;

  void set_approximate() {
    is_approximate = true;
    limits.depth = Limits{}.depth;  // The depth affects approximate hits, and a budget must not.
  }

  // Searches with the engine, and then calls check_rows() for the whole corpus. The batch or the corpus may
  // be empty. Returns the number of hits of each query, valid until the next search.
  std::span<const std::uint64_t> search(const backend::Batch& batch, std::span<Hit> hits);
  // Throws if there is a bad row, unless the corpus has skip_bad. Warns of skipped rows, and of zero rows
  // under a cosine metric, unless it has already warned of as many.
  void check_rows(const backend::RowStats& found, Metric metric);

  // Calls work(item, thread) for each item. Uses several threads if items x values_each is large enough.
  template <typename Work>
  void for_each(std::size_t items, std::size_t values_each, const Work& work) const {
    constexpr std::size_t kTaskValues = 1 << 16;
    parallel.for_each(items, kTaskValues / std::max<std::size_t>(values_each, 1) + 1, work);
  }
};

// Whether the next function can be used. The engine must take rows, and every row must be a valid query.
bool takes_rows(Searcher& searcher, Metric metric);
// Searcher::search_in_pages(), for queries that are these rows of the corpus.
void search_rows_in_pages(Searcher& searcher, std::span<const std::uint64_t> rows,
                          std::span<const QueryRules> rules, const SearchOptions& options,
                          const PageHandler& handler);

// Wraps an engine that was made elsewhere, such as an index's, in a Searcher.
Searcher searcher_around(Corpus corpus, Placement placement, const DeviceOptions& options);

}  // namespace hrxdb
