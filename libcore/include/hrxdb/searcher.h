// Exact nearest-neighbour search.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/device_options.h"
#include "hrxdb/error.h"
#include "hrxdb/export.h"
#include "hrxdb/results.h"
#include "hrxdb/rules.h"
#include "hrxdb/types.h"

namespace hrxdb {

// It keeps its corpus alive, and its workspace between searches. Make one for each thread: a call that
// begins while another is running is refused. Searchers of one corpus share its copy on a device.
class HRXDB_API Searcher {
 public:
  explicit Searcher(Corpus corpus, const DeviceOptions& options = {});
  // Loads and searches only these rows, which keep their numbers.
  Searcher(Corpus corpus, RowRange rows, const DeviceOptions& options = {});
  Searcher(Searcher&&) noexcept;
  Searcher& operator=(Searcher&&) noexcept;
  ~Searcher();

  // Sets up the workspace ahead of time, so that searches of up to this size need not grow it. One that
  // scans a sketch may still grow it, to suit how well the rows prune.
  void reserve(std::size_t query_count, std::uint64_t k);

  // `queries` holds any number of vectors of corpus().dims() values. A bad query gets an error in
  // `results` and does not disturb the others. A bad row throws, unless the corpus skips those.
  void search(std::span<const float> queries, const SearchOptions& options, Results& results);
  // The same, with `rules` either empty or one for each query.
  void search(std::span<const float> queries, std::span<const QueryRules> rules, const SearchOptions& options,
              Results& results);
  // The same in bounded memory, however many hits there are.
  void search_in_pages(std::span<const float> queries, std::span<const QueryRules> rules,
                       const SearchOptions& options, const PageHandler& handler);

  // Writes every score, queries x corpus().rows(), and ignores k and groups. A row that cannot match, or is
  // out of bounds, scores NaN, as does every row for a bad query. Returns each query's error, or "".
  std::vector<std::string> score_all(std::span<const float> queries, const SearchOptions& options,
                                     std::span<float> scores);
  // The same with rules as for search(), whose k and scored_rows mean nothing here.
  std::vector<std::string> score_all(std::span<const float> queries, std::span<const QueryRules> rules,
                                     const SearchOptions& options, std::span<float> scores);

  // The three calls above for Metric::kMaxSim. Query i is the next lengths[i] vectors of `queries`. If
  // `lengths` is empty, each query is one vector.
  void search(std::span<const float> queries, std::span<const std::uint32_t> lengths,
              std::span<const QueryRules> rules, const SearchOptions& options, Results& results);
  void search_in_pages(std::span<const float> queries, std::span<const std::uint32_t> lengths,
                       std::span<const QueryRules> rules, const SearchOptions& options,
                       const PageHandler& handler);
  std::vector<std::string> score_all(std::span<const float> queries, std::span<const std::uint32_t> lengths,
                                     std::span<const QueryRules> rules, const SearchOptions& options,
                                     std::span<float> scores);

  // Corpus::gather, from the device's copy of the rows.
  void gather(std::span<const std::uint64_t> rows, std::span<float> values);

  // How many queries to pass at once for full speed, while queries and results stay of modest size.
  // For search_in_pages(), which bounds the results itself, ask with a k of 1.
  [[nodiscard]] std::size_t preferred_batch(std::uint64_t k) const;

  [[nodiscard]] const Corpus& corpus() const;
  [[nodiscard]] SearchStats stats() const;

  // For the library's own layers.
  struct Impl;
  explicit Searcher(std::unique_ptr<Impl> impl);
  [[nodiscard]] Impl& impl() { return *impl_; }

 private:
  std::unique_ptr<Impl> impl_;
};

}  // namespace hrxdb
