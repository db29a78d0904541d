// The command line that hrxdb-query, hrxdb-batch, hrxdb-graph and hrxdb-vote share, and the steps with which
// they run a job of the library.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "cli/corpus_args.h"
#include "cli/tool.h"
#include "hrxdb/jobs.h"

namespace hrxdb::cli {

// Where a tool's queries come from. With kCorpus, it has no options for reading queries, and with
// kPlainInput none for documents.
enum class QueriesFrom : std::uint8_t { kInput, kPlainInput, kCorpus };

class SearchArgs {
 public:
  explicit SearchArgs(Tool& tool, QueriesFrom from = QueriesFrom::kInput);

  // Opens the output and the corpus, calls job(corpus, out), which returns the job's statistics, and prints
  // those if --stats asks for them. Everything that can be checked is checked first, as the corpus may take
  // long to open.
  template <typename Record, typename RunJob>
  void run(JobKind kind, const RunJob& job) {
    const auto out = open_output<Record>(output);
    const Corpus rows = open_corpus(kind, *out);
    report(job(rows, *out), rows);
  }

  CorpusArgs corpus;
  std::vector<std::string> against;  // The files of JobOptions::against.
  QueryInput queries;
  JobOptions options;
  OutputOptions output;

 private:
  Corpus open_corpus(JobKind kind, SinkBase& out);
  void report(SearchStats stats, const Corpus& rows) const;

  Tool& tool_;
  std::string index_path_;
  bool stats_ = false;
  Stopwatch since_start_;
  double opening_seconds_ = 0;
};

}  // namespace hrxdb::cli
