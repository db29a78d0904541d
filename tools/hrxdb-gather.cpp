// hrxdb-gather: print the rows that stdin names, or export a whole corpus.
#include "base/errors.h"
#include "cli/corpus_args.h"
#include "cli/progress.h"
#include "cli/rule_args.h"
#include "jobs/gather.h"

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
  cli::CorpusArgs args{tool};
  jobs::GatherOptions options;
  bool all = false;
  std::string by;
  std::vector<std::string> shown;
  tool.section("Rows");
  tool.option("--by WHAT", cli::choice(by, {"row", "id"}),
              "Whether stdin lists row numbers or ids, one per line (default: row)");
  tool.flag("--all", all, "Print every row that passes the filters, instead of reading a list from stdin");
  tool.leave_out("-k --metric --min-score --max-score --group-by --exclude-query-id");
  cli::RuleArgs rules{tool};
  tool.section("Output");
  tool.option("--show COLUMN,...", cli::names(shown), "Also print these columns; '*' means all of them");
  tool.flag("--normalize", options.normalize, "Scale each row to unit length, as FP32");
  tool.option("-o, --output FILE", cli::path(options.output.path),
              "Write the rows to FILE (default: stdout)");
  tool.option("--format NAME", cli::choice(options.output.format, vector_formats()),
              "Output format (default: from the suffix of the -o file, or else jsonl)");

  return tool.run(argc, argv, [&] {
    if (all && !by.empty()) throw usage_error("--all reads no list, so --by has no use");
    for (const cli::Option& option : tool.command().options) {
      if (!all && option.given && option.section == "Filters" && option.name() != "--row-offset") {
        throw usage_error(option.name() + " needs --all", "without it, the lines of stdin choose the rows");
      }
    }
    cli::Files files = args.files();
    rules.prepare(files);
    if (!all) files.reads(by == "id" ? "the ids" : "the row numbers", "-");
    files.writes("--output", options.output.path);
    files.check();

    options.is_listed = !all;
    const Corpus corpus = args.open();
    if (by == "id") cli::require_ids(corpus, "--by id");
    const SearchOptions filter = rules.resolve(corpus);
    options.output.shown = columns_named(corpus, shown);
    options.output.row_offset = rules.filter.row_offset.value_or(0);
    const jobs::RowSource rows = [&] {
      if (all) return jobs::eligible_rows(corpus, filter);
      return by == "id" ? jobs::named_rows("-", corpus)
                        : jobs::listed_rows("-", corpus, options.output.row_offset);
    }();
    if (!all || cli::goes_to_terminal(options.output.path)) tool.hide_progress();
    const bool is_counted = all && !filter.excluded.bitmap();
    cli::Progress progress{tool, "writing", "rows",
                           is_counted ? (filter.rows & RowRange{0, corpus.rows()}).size() : 0};
    jobs::gather(corpus, rows, options, progress.counter());
  });
}
