// hrxdb-vote: print the rows that are close to example vectors (anchors) from enough groups (families).
#include "cli/search_args.h"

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
  tool.option("--min-votes N", cli::count(min_votes, 1, kMaxVoteFamilies),
              "Number of families that must match a row (default: 1)");
  tool.leave_out(
      "--by --query-rows --query-ids --query-dtype --query-format --query-id-field --query-header "
      "--ignore-query-rules -k --group-by "
      "--exclude-query-id --index --probes --rerank --recall --scores-out --run-name --relative-margin "
      "--skip "
      "--query-show");
  cli::SearchArgs args{tool, cli::QueriesFrom::kPlainInput};
  tool.option_named("--queries").help = "Read the anchors from FILE, as JSON (default: stdin)";
  tool.option_named("--min-score").help = "Default threshold for anchors that have no min_score";
  tool.option_named("--max-score").help = "Default threshold for anchors that have no max_score";
  tool.option_named("--format").value = cli::choice(args.output.format, output_formats<VoteRecord>());

  return tool.run(argc, argv, [&] {
    args.options.min_votes = min_votes;
    args.run<VoteRecord>(JobKind::kVote, [&](const Corpus& corpus, auto& out) {
      return vote(corpus, args.queries, args.options, out, tool.job_control());
    });
  });
}
