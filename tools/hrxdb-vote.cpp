// hrxdb-vote: print the rows that anchors from enough families are near to.
#include <fmt/core.h>

#include "cli/progress.h"
#include "cli/search_args.h"
#include "io/output_file.h"
#include "jobs/election.h"

using namespace hrxdb;

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-vote",
                 "Print the rows that match example vectors (anchors) from enough groups (families)."};
  tool.example("Rows that at least three families vote for",
               "hrxdb-vote docs.hrx --min-votes 3 < anchors.jsonl");
  tool.example("Use a corpus row as an anchor, with the threshold on the command line",
               R"(echo '{"like_id":"a7","family":"spam"}' | hrxdb-vote docs.hrx --min-score 0.8)");
  tool.example("Vote on binary codes by Hamming distance",
               "hrxdb-vote codes.npy --metric hamming --max-score 40 -q anchors.jsonl -o votes.tsv");
  unsigned min_votes = 1;
  tool.section("Voting");
  tool.option("--min-votes N", cli::count(min_votes, 1, kernels::kMaxFamilies),
              "Number of families that must match a row (default: 1)");
  tool.leave_out(
      "--by --query-rows --query-ids --query-dtype --query-format --query-id-field --query-header "
      "--ignore-query-rules -k --group-by "
      "--exclude-query-id --index --probes --rerank --recall --scores-out --run-name");
  cli::SearchArgs args{tool};
  args.queries.options.are_anchors = true;
  tool.option_named("--queries").help = "Read the anchors from FILE, as JSON (default: stdin)";
  tool.option_named("--min-score").help = "Default threshold for anchors that have no min_score";
  tool.option_named("--max-score").help = "Default threshold for anchors that have no max_score";
  tool.option_named("--format").value = cli::choice(args.output.options.format, vote_formats());

  return tool.run(argc, argv, [&] {
    check_vote_options(args.output.options);
    const Corpus corpus = args.open_corpus();
    const SearchOptions options = args.rules.resolve(corpus);
    QueryReader in{args.queries.options, corpus};
    const jobs::Election election{in, corpus, options, args.output.options.on_bad_query};
    if (const std::size_t families = election.families().size(); families < min_votes) {
      tool.warn(fmt::format("no row can have {} vote{}, as the anchors are of {} famil{}", min_votes,
                            min_votes == 1 ? "" : "s", families, families == 1 ? "y" : "ies"));
    }

    if (election.anchor_count() == 0)
      OutputFile::refuse_to_empty(args.output.options.path, "there were no anchors");

    VoteWriter out{args.output.options, corpus, election.families()};
    Searcher& searcher =
        args.make_searcher(corpus, options, election.anchor_count(), election.anchor_count());
    cli::Progress progress{tool, "counting", "rows", (options.rows & RowRange{0, corpus.rows()}).size()};
    election.count(searcher, min_votes, out, progress.counter());
    args.report(searcher, {});
  });
}
