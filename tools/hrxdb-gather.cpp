// hrxdb-gather: print the rows that stdin names, or export a whole corpus.
#include "base/errors.h"
#include "cli/corpus_args.h"
#include "cli/progress.h"
#include "jobs/gather.h"

using namespace hrxdb;

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-gather", "Print the rows whose numbers or ids come on stdin, one a line."};
  tool.example("One row, as JSON", "echo 7 | hrxdb-gather docs.hrx");
  tool.example("A row by its id, with its columns",
               "echo moon/tides | hrxdb-gather docs.hrx --by id --show '*'");
  tool.example("The first thousand rows, at unit length",
               "seq 0 999 | hrxdb-gather docs.hrx --normalize -o head.npy");
  tool.example("Convert a whole corpus", "hrxdb-gather docs.parquet --all -o docs.fvecs");
  cli::CorpusArgs args{tool};
  jobs::GatherOptions options;
  bool all = false;
  std::string by;
  std::vector<std::string> shown;
  tool.section("Rows");
  tool.option("--by KEY", cli::choice(by, {"row", "id"}), "What the lines of stdin hold (default: row)");
  tool.flag("--all", all, "Print every row, and leave stdin alone");
  tool.section("Output");
  tool.option("--show COLUMN,...", cli::names(shown), "Print these columns too; * stands for all");
  tool.flag("--normalize", options.normalize, "Scale each row to unit length, as FP32");
  tool.option("-o, --output FILE", cli::path(options.output.path), "Where the rows go (default: stdout)");
  tool.option("--format NAME", cli::choice(options.output.format, vector_formats()),
              "Their form (default: from the suffix after -o, or else jsonl)");

  return tool.run(argc, argv, [&] {
    if (all && !by.empty()) throw usage_error("--all reads no list, so --by has no use");
    cli::Files files = args.files();
    if (!all) files.reads(by == "id" ? "the ids" : "the row numbers", "-");
    files.writes("--output", options.output.path);
    files.check();

    args.options.ignore = {options.output.path};
    const Corpus corpus = args.open();
    options.output.shown = columns_named(corpus, shown);
    const auto listed = by == "id" ? jobs::named_rows : jobs::listed_rows;
    if (!all || cli::goes_to_terminal(options.output.path)) tool.hide_progress();
    cli::Progress progress{tool, "writing", "rows", all ? corpus.rows() : 0};
    jobs::gather(corpus, all ? jobs::all_rows(corpus) : listed("-", corpus), options, progress.counter());
  });
}
