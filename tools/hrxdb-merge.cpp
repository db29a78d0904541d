// hrxdb-merge: join the results of runs over different rows into those of one run over them all.
#include <sys/resource.h>

#include "cli/files.h"
#include "cli/job_args.h"

using namespace hrxdb;

namespace {

// Raises the limit on open files. Every part stays open, and a cluster's job array may make thousands.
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
  MergeOptions options;
  OutputOptions output;
  tool.operands("FILE", paths, "The jsonl output of runs with --rows or --row-offset, in any order");
  tool.option("-k N", cli::maybe(options.k, cli::hit_count),
              "Number of hits per query (default: as in the input files)");
  tool.option("--rows A:B", cli::maybe(options.rows, cli::range),
              "Check that the input files cover rows A to B-1 (default: the whole corpus)");
  cli::declare_output(tool, output);

  return tool.run(argc, argv, [&] {
    const auto out = open_output<Answer>(output);
    JobFiles files;
    files.reads("a part", paths);
    files.writes("--output", output.path);
    files.writes("--scores-out", output.scores_path);
    files.check_and_watch();

    allow_many_files();
    if (cli::goes_to_terminal(output.path)) tool.hide_progress();
    merge(paths, options, *out, tool.job_control());
  });
}
