// Exact nearest-neighbour search.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/error.h"
#include "hrxdb/export.h"
#include "hrxdb/results.h"
#include "hrxdb/rules.h"
#include "hrxdb/types.h"

namespace hrxdb {

// Which compact codes of the rows a scan reads. kAuto picks for each search, and builds codes that the
// corpus lacks once the job is long enough to repay that.
enum class Sketch : std::uint8_t { kAuto, kNone, k4Bits, k8Bits };

// Where and with what a searcher works. Nothing here changes a result.
struct DeviceOptions {
  // auto, cpu, gpu, cuda[:N] or hip[:N], or several with commas between. A named one never falls back.
  std::string device = "auto";
  unsigned threads = 0;  // 0: as many as the process may use.
  // The budget on each device. A larger corpus passes through in windows. 0: chosen from what is free.
  std::uint64_t memory_bytes = 0;
  // About how many queries will come; `auto` takes a GPU only for a job that repays starting it.
  std::uint64_t expected_queries = 0;
  // A GPU holds 8-bit rows in one form for kHamming and in another for the rest. It starts loading the form
  // for this metric at once, and the other only if a search needs it.
  Metric expected_metric = Metric::kCosine;
  Sketch sketch = Sketch::kAuto;
  // Overrides of the back end's kernel schedule, as "name=value,...". For tests and tuning.
  std::string schedule;
  WarningHandler warn;  // If empty, the corpus's is used.
};

// Totals since the searcher was made.
struct SearchStats {
  std::string device;
  std::string kernel;  // The scan that the last search used.
  std::uint64_t queries = 0;
  std::uint64_t rows_rescored = 0;
  std::map<std::string, double> seconds;       // By phase.
  std::map<std::string, std::uint64_t> bytes;  // By purpose.
};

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
