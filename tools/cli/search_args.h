// The command line that hrxdb-query, hrxdb-batch and hrxdb-graph share.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/stopwatch.h"
#include "cli/corpus_args.h"
#include "cli/device_args.h"
#include "cli/index_args.h"
#include "cli/profile.h"
#include "cli/rule_args.h"
#include "cli/tool.h"
#include "hrxdb/searcher.h"
#include "jobs/answer.h"
#include "records/output/result_writer.h"
#include "records/queries/query_reader.h"

namespace hrxdb::cli {

// With kCorpus, a tool has no options for reading queries.
enum class QueriesFrom : std::uint8_t { kInput, kCorpus };

struct QueryArgs {
  explicit QueryArgs(Tool& tool, QueriesFrom from = QueriesFrom::kInput);

  QueryOptions options;
};

struct OutputArgs {
  // What is printed. The results of other runs come with their columns, and have no figures of a search.
  enum class Of : std::uint8_t { kSearch, kOtherRuns };

  explicit OutputArgs(Tool& tool, Of source = Of::kSearch);

  ResultOptions options;
  bool stats = false;
};

class SearchArgs {
 public:
  explicit SearchArgs(Tool& tool, QueriesFrom from = QueriesFrom::kInput);

  [[nodiscard]] bool reads_queries() const { return !queries.options.path.empty(); }

  // Refuses options that do not go together, and completes the others.
  void check();
  // Calls check() first, as opening may take long.
  [[nodiscard]] Corpus open_corpus();
  // --recall reads all the queries before the first is answered. This copies a stream of them to a temporary
  // file.
  void keep_query_stream();
  // The searcher lasts as long as the process. Only --device auto uses `expected_queries`.
  // `batch`, as in JobShape, picks the entry of the device's profile.
  [[nodiscard]] Searcher& make_searcher(const Corpus& rows, const SearchOptions& search,
                                        std::uint64_t expected_queries, std::optional<std::uint64_t> batch);
  [[nodiscard]] jobs::Job job(Searcher& searcher, const SearchOptions& search,
                              std::function<void(std::size_t)> on_answered) const;
  // Prints the line of --stats, if that was asked for.
  void report(const Searcher& searcher, const jobs::JobSeconds& seconds) const;

  CorpusArgs corpus;
  QueryArgs queries;
  RuleArgs rules;
  IndexArgs index;
  DeviceArgs device;
  OutputArgs output;
  // If set, it makes the searcher, which then takes no profile.
  std::function<Searcher(const Corpus& corpus, RowRange rows, const DeviceOptions& options)> spread;

 private:
  void prepare_queries();
  [[nodiscard]] bool has_query_stream() const;
  [[nodiscard]] hrxdb::index::Sample sample_queries(const Corpus& rows, const SearchOptions& search) const;

  Tool& tool_;
  Stopwatch since_start_;
  double opening_seconds_ = 0;
  bool are_files_checked_ = false;
  Tuning tuning_;
};

}  // namespace hrxdb::cli
