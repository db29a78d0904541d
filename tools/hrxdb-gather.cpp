// hrxdb-gather: print the rows that stdin names, or export a whole corpus.
#include "base/errors.h"
#include "cli/corpus_args.h"
#include "cli/job_args.h"

using namespace hrxdb;

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-gather", "Print the vectors of the rows listed on stdin, or export a whole corpus."};
  tool.example("One row, as JSON", "echo 7 | hrxdb-gather docs.hrx");
  tool.example("A row by its id, with its columns",
               "echo moon/tides | hrxdb-gather docs.hrx --by id --show '*'");
  tool.example("The first thousand rows, at unit length",
               "seq 0 999 | hrxdb-gather docs.hrx --normalize -o head.npy");
  tool.example("Convert a whole corpus", "hrxdb-gather docs.parquet --all -o docs.fvecs");
  tool.example("Export the rows that meet a condition",
               "hrxdb-gather docs.hrx --all --where 'year >= 2020' -o recent.npy");
  tool.example("Export rows with all their columns", "hrxdb-gather crawl/ --all --show '*' -o docs.parquet");
  cli::CorpusArgs args{tool};
  GatherOptions options;
  OutputOptions output;
  bool all = false;
  std::string by;
  tool.section("Rows");
  tool.option("--by WHAT", cli::choice(by, {"row", "id"}),
              "Whether stdin lists row numbers or ids, one per line (default: row)");
  tool.flag("--all", all, "Print every row that passes the filters, instead of reading a list from stdin");
  cli::declare_filters(tool, options.filter);
  tool.section("Output");
  tool.option("--show COLUMN,...", cli::names(output.show),
              "Also print these columns; '*' means all of them");
  tool.flag("--normalize", options.normalize, "Scale each row to unit length, as FP32");
  tool.option("-o, --output FILE", cli::path(output.path), "Write the rows to FILE (default: stdout)");
  tool.option("--format NAME", cli::choice(output.format, output_formats<RowRecord>()),
              "Output format (default: from the suffix of the -o file, or else jsonl)");

  return tool.run(argc, argv, [&] {
    if (all && !by.empty()) throw usage_error("--all reads no list, so --by has no use");
    for (const cli::Option& option : tool.command().options) {
      if (!all && option.given && option.section == "Filters" && option.name() != "--row-offset") {
        throw usage_error(option.name() + " needs --all", "without it, the lines of stdin choose the rows");
      }
    }
    options.list = all ? "" : "-";
    options.by_id = by == "id";
    const auto out = open_output<RowRecord>(output);
    JobFiles files = args.files();
    cli::list_files(options.filter, files);
    files.reads(options.by_id ? "the ids" : "the row numbers", options.list);
    files.writes("--output", output.path);
    files.check_and_watch();

    const Corpus corpus = args.open();
    if (!all || cli::goes_to_terminal(output.path)) tool.hide_progress();
    gather(corpus, options, *out, tool.job_control());
  });
}
