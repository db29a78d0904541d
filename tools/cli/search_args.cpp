// Declares a search tool's options, and checks its files against each other before the corpus is opened.
#include "cli/search_args.h"

#include <filesystem>

#include "base/errors.h"
#include "cli/device_args.h"
#include "cli/job_args.h"
#include "cli/stats.h"

namespace hrxdb::cli {

SearchArgs::SearchArgs(Tool& tool, QueriesFrom from)
    : corpus{tool}, options{.use_profile = true}, tool_{tool} {
  if (from == QueriesFrom::kInput) corpus.declare_lengths();
  from != QueriesFrom::kCorpus ? declare_queries(tool, queries, options) : queries.path.clear();
  if (from == QueriesFrom::kInput)
    tool.option("--query-lengths FILE", path(queries.read.lengths_path), "Like --lengths, for the queries");
  declare_rules(tool, options, from == QueriesFrom::kInput);
  if (from != QueriesFrom::kCorpus) declare_negatives(tool, options);
  declare_index(tool, index_path_, options);
  declare_device(tool, options.device);
  declare_output(tool, output);
  tool.option("--show COLUMN,...", names(output.show), "Also print these columns; '*' means all of them");
  if (from != QueriesFrom::kCorpus) {
    tool.option("--query-show COLUMN,...", names(queries.show),
                "Like --show, for the columns of the queries");
  }
  tool.flag("--stats", stats_, "Print the device, times and memory as one JSON line on stderr");
}

Corpus SearchArgs::open_corpus(JobKind kind, SinkBase& out) {
  for (const char* option :
       {"--query-dtype", "--query-format", "--query-field", "--query-id-field", "--query-header"}) {
    if (tool_.given("--by") && tool_.given(option)) {
      throw usage_error(std::string{option} + " does not go with --by, which reads one name a line");
    }
  }
  corpus.options.documents = options.metric == Metric::kMaxSim;
  queries.read.order = corpus.options.order;
  if (!index_path_.empty()) options.index = Index::open(index_path_);
  if (!against.empty())
    options.against = Corpus::from_memory(nullptr, DType::kF32, 0, 1);  // Until it is opened.
  check_job(kind, options, out);

  JobFiles files = corpus.files();
  ReadOptions against_options = corpus.options;
  against_options.ids_path.clear();
  files.reads_rows("--against", against, against_options);
  files.reads("--index", index_path_);
  list_files(options.filter, files);
  files.reads_rows("the queries", {queries.path}, queries.read);
  files.reads("--query-ids", queries.read.ids_path);
  files.reads("--query-lengths", queries.read.lengths_path);
  files.writes("--output", output.path);
  files.writes("--scores-out", output.scores_path);
  files.writes("--kept-out", options.kept_path);
  files.check_and_watch();

  // A user who has forgotten -q would otherwise wait for ever, or get no output and no reason.
  if (queries.path == "-" && corpus.paths.size() > 1 && std::filesystem::is_character_file("/dev/stdin")) {
    tool_.warn("queries come from stdin, and " + corpus.paths.back() +
               " is part of the corpus; a file of queries goes after -q");
  }
  Corpus rows = corpus.open();
  if (!against.empty()) options.against = corpus.open(against, against_options);
  opening_seconds_ = since_start_.seconds();
  if (goes_to_terminal(output.path)) tool_.hide_progress();
  return rows;
}

void SearchArgs::report(SearchStats stats, const Corpus& rows) const {
  stats.seconds["open_corpus"] = opening_seconds_;
  stats.seconds["total"] = since_start_.seconds();
  if (stats_) print_stats(tool_, stats, rows);
}

}  // namespace hrxdb::cli
