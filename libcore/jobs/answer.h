// The loops that take queries from a reader, through a searcher, to a writer, which they finish.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "hrxdb/searcher.h"
#include "jobs/query_feed.h"
#include "records/output/result_writer.h"
#include "records/queries/query_reader.h"

namespace hrxdb::jobs {

struct Job {
  Searcher& searcher;
  SearchOptions options;
  std::function<void(std::size_t queries)> on_answered;  // Told of each few that are written, on any thread.
  std::string output_path;
  bool may_have_no_queries = false;  // As a spare task of a job array may.
};

// Time outside the searcher. Reading includes the wait for input.
struct JobSeconds {
  double reading = 0;
  double writing = 0;
};

// For latency: answers whatever has arrived, and never waits to fill a batch.
JobSeconds answer_on_arrival(const Job& job, QueryReader& in, ResultWriter& out);

// For throughput: while one batch is searched, the next is read and the last is written.
// It goes on from the checkpoint, which is the one that `out` was made with.
JobSeconds answer_in_batches(const Job& job, QueryFeed& in, ResultWriter& out, Checkpoint& checkpoint);
JobSeconds answer_in_batches(const Job& job, QueryFeed& in, DenseWriter& out, Checkpoint& checkpoint);

}  // namespace hrxdb::jobs
