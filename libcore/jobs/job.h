// The steps that search, vote and graph jobs have in common. Each goes through them in this order:
//
//   Job job{kind, corpus, options, out, control, queries};  // Resolves options and loads any checkpoint.
//   job.open_output();
//   job.start_searcher(...);
//   ...its own loop, which marks the checkpoint as it goes...
//   return job.finish();
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "hrxdb/jobs.h"
#include "hrxdb/searcher.h"
#include "jobs/resume/job_checkpoint.h"
#include "jobs/resume/step_sizer.h"
#include "records/queries/query_options.h"

namespace hrxdb {
class CellWorker;
}

namespace hrxdb::jobs {

QueryOptions query_options(const QueryInput& input, const JobOptions& options, Metric metric);

class Job {
 public:
  // `input` is null if the corpus's own rows are the queries.
  Job(JobKind kind, const Corpus& rows, const JobOptions& given_options, SinkBase& out,
      const JobControl& job_control, const QueryInput* input);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  void open_output();
  // `expected_queries` guides device `auto`. `batch` selects the schedule from the device's profile, and is
  // empty if queries are answered as they arrive.
  void start_searcher(std::uint64_t expected_queries, std::optional<std::uint64_t> batch);
  // In place of that, for a job that searches one range of rows and then another. Each call frees the memory
  // of the last. MPI ranks can load rows only once, so they take all of them at the first call.
  void start_searcher_on(RowRange rows, std::uint64_t expected_queries);
  // In place of that, for a job whose searches need not find the `settled` rows, though they may.
  void start_searcher_without(const RowSet& settled, std::uint64_t expected_queries);
  // In place of that, for a job that has all it needs without searching.
  void start_idle_searcher();
  // One on each device or rank, for a join of the whole corpus. They must be gone before the searcher starts.
  [[nodiscard]] std::vector<std::unique_ptr<CellWorker>> make_cell_workers() const;
  // Keeps rows on their device for the searcher to find.
  void keep_loaded(std::shared_ptr<void> rows) {
    if (rows) loaded_rows_ = control.share(std::move(rows));
  }
  [[nodiscard]] Searcher& searcher() const { return *searcher_; }
  // A second searcher, if the first has all the rows on one GPU. Each can then use it while the other works
  // on the host.
  [[nodiscard]] std::optional<Searcher> second_searcher() const;
  // Counts work that was done beside the searcher's.
  void add_stats(const SearchStats& stats);
  // Whether its filter leaves some rows of every row group of the corpus's tables.
  [[nodiscard]] bool reads_every_group() const;
  // Makes a StepSizer whose first step is `batch` queries or rows, and whose largest is `most`.
  [[nodiscard]] StepSizer step_sizer(std::uint64_t batch, std::uint64_t most) const;
  void report_bad_query(const Error& error);
  // Finishes the output, removes the checkpoint, and returns the totals.
  SearchStats finish();

  const Corpus corpus;
  const JobOptions& given;
  const JobControl& control;
  // Declared before `options`, as it must stamp the filter's files before they are read.
  JobCheckpoint checkpoint;
  const SearchOptions options;
  // For duplicates: the corpus starts with this many rows of JobOptions::against. They are kept, and get no
  // record.
  const std::uint64_t settled_rows;
  std::optional<QueryOptions> queries;
  // The time spent outside the searcher. Reading includes waiting for the input.
  double reading_seconds = 0;
  double writing_seconds = 0;

 private:
  [[nodiscard]] Searcher place_searcher(RowRange rows, const DeviceOptions& device) const;
  [[nodiscard]] Searcher make_searcher(RowRange rows, std::uint64_t expected_queries,
                                       std::optional<std::uint64_t> batch) const;

  SinkBase& out_;
  std::shared_ptr<void> loaded_rows_;
  std::shared_ptr<Searcher> searcher_;
  SearchStats other_stats_;
};

}  // namespace hrxdb::jobs
