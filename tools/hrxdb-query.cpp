// hrxdb-query: print the rows nearest to each query as it arrives.
#include "cli/search_args.h"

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
    args.queries.is_interactive = true;
    args.run<Answer>(JobKind::kSearch, [&](const Corpus& corpus, auto& out) {
      if (args.queries.path == "-") tool.hide_progress();  // It would get in the way of typing.
      return search(corpus, args.queries, args.options, out, tool.job_control());
    });
  });
}
