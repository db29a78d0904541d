// hrxdb-query: print the rows nearest to each query as it arrives.
#include "cli/progress.h"
#include "cli/search_args.h"
#include "jobs/answer.h"

using namespace hrxdb;

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-query", "Print the rows nearest to each query, as soon as it arrives."};
  tool.example("The three rows nearest to one vector", "echo '[0.1, -0.4, 0.2]' | hrxdb-query docs.npy -k 3");
  tool.example("Read row ids from a file, and print only the ids of the hits",
               "hrxdb-query docs.npy --ids docs.txt < queries.jsonl | jq -r '.hits[].id'");
  tool.example("The neighbours of row 812, by Euclidean distance",
               "echo 812 | hrxdb-query docs.hrx --by row --metric l2");
  tool.example(
      "The best passage of each of five recent documents",
      "hrxdb-query docs.hrx -k 5 --where 'year >= 2020' --group-by doc --show title < queries.jsonl");
  cli::SearchArgs args{tool};

  return tool.run(argc, argv, [&] {
    const Corpus corpus = args.open_corpus();
    const SearchOptions options = args.rules.resolve(corpus);
    QueryReader in{args.queries.options, corpus};
    ResultWriter out{args.output.options, corpus, options};

    // Queries on stdin come when they come, and the first must not wait for a GPU to start.
    const bool from_stdin = args.queries.options.path == "-";
    if (from_stdin) tool.hide_progress();
    const std::uint64_t count = from_stdin ? 0 : in.estimated_count().value_or(0);
    Searcher& searcher =
        args.make_searcher(corpus, options, count, count > 0 ? std::optional{count} : std::nullopt);

    cli::Progress progress{tool, "searching", "queries", count};
    args.report(searcher, jobs::answer_on_arrival(args.job(searcher, options, progress.counter()), in, out));
  });
}
