// hrxdb-graph: search a corpus against itself, for neighbours, close pairs, duplicates or components.
#include "cli/graph_args.h"
#include "cli/long_job.h"
#include "cli/progress.h"
#include "cli/search_args.h"
#include "jobs/graph/graph.h"

using namespace hrxdb;

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-graph",
                 "Search a corpus against itself: neighbours, pairs, duplicates or components."};
  tool.example("The ten nearest other rows of each row", "hrxdb-graph docs.npy");
  tool.example("A graph for UMAP",
               "hrxdb-graph docs.hrx -k 15 --self first --metric l2 -o rows.npy --scores-out distances.npy");
  tool.example("Every pair of near-copies", "hrxdb-graph docs.hrx --pairs --min-score 0.98 -o pairs.tsv");
  tool.example("List the rows that remain after deduplication",
               "hrxdb-graph docs.hrx --dedup --min-score 0.98 | jq 'select(.keep) | .row'");
  cli::GraphArgs graph{tool};
  cli::SearchArgs args{tool, cli::QueriesFrom::kCorpus};
  cli::LongJob long_job{tool, args};

  return tool.run(argc, argv, [&] {
    if (long_job.serve()) return;
    graph.check(args);
    args.output.options.self_first = graph.self() == jobs::Self::kFirst;
    cli::CheckpointKeeper keeper = long_job.start();
    Checkpoint& checkpoint = keeper.checkpoint();
    const Corpus corpus = args.open_corpus();
    graph.check_bounds(args.rules);
    const SearchOptions options = args.rules.resolve(corpus);
    const RowRange rows = graph.rows(args, corpus);
    args.queries.options.numbers = rows;  // For --recall to sample.
    const RowRange left{rows.begin + checkpoint.start().done, rows.end};

    const auto run = [&](auto& out, const auto& work) {
      Searcher& searcher = args.make_searcher(corpus, options, left.size(), rows.size());
      cli::Progress progress{tool, "searching", "rows", left.size(), graph.trend(left, corpus)};
      jobs::GraphJob job{searcher, options, args.rules.exclude_query_id, args.device.options.threads,
                         progress.counter()};
      work(job);
      checkpoint.finish([&] { out.finish(); });
      args.report(searcher, job.seconds);
    };
    if (const auto lines = graph.lines()) {
      GraphWriter out{args.output.options, corpus, *lines};
      run(out, [&](jobs::GraphJob& job) { jobs::write_graph(job, left, checkpoint, out); });
    } else {
      ResultWriter out{args.output.options, corpus, options};
      run(out, [&](jobs::GraphJob& job) { jobs::write_graph(job, left, checkpoint, graph.self(), out); });
    }
  });
}
