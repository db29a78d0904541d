// hrxdb-merge: join the results of runs over different rows into those of one run over them all.
#include <sys/resource.h>

#include "cli/files.h"
#include "cli/progress.h"
#include "cli/search_args.h"
#include "jobs/merge.h"

using namespace hrxdb;

namespace {

// Every part stays open, and a job array may make thousands.
void allow_many_files() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-merge", "Merge the results of searches over different rows of a corpus."};
  tool.example("Merge partial results into those of one search over all rows", "hrxdb-merge part-*.jsonl");
  tool.example("Keep the ten best hits per query, as a matrix",
               "hrxdb-merge part-*.jsonl -k 10 -o truth.ivecs");
  std::vector<std::string> paths;
  std::uint64_t k = 0;
  tool.operands("FILE", paths, "The jsonl output of runs with --rows or --row-offset, in any order");
  tool.option("-k N", cli::hit_count(k), "Number of hits per query (default: as in the input files)");
  RowRange rows;
  tool.option("--rows A:B", cli::range(rows),
              "Check that the input files cover rows A to B-1 (default: the whole corpus)");
  cli::OutputArgs output{tool, cli::OutputArgs::Of::kOtherRuns};

  return tool.run(argc, argv, [&] {
    check_result_options(output.options, k);
    cli::Files files;
    files.reads("a part", paths);
    files.writes("--output", output.options.path);
    files.writes("--scores-out", output.options.scores_path);
    files.check();

    allow_many_files();
    if (cli::goes_to_terminal(output.options.path)) tool.hide_progress();
    cli::Progress progress{tool, "merging", "queries"};
    jobs::merge_parts(paths, k != 0 ? std::optional{k} : std::nullopt,
                      tool.given("--rows") ? std::optional{rows} : std::nullopt, output.options,
                      progress.counter());
  });
}
