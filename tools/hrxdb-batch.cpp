// hrxdb-batch: print the rows nearest to each of many queries, as fast as they can be searched.
#include "base/errors.h"
#include "cli/long_job.h"
#include "cli/progress.h"
#include "cli/search_args.h"
#include "jobs/answer.h"

using namespace hrxdb;

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-batch", "Print the rows nearest to each of many queries."};
  tool.example("The ten best rows for each query, as JSON Lines", "hrxdb-batch docs.npy -q queries.npy");
  tool.example("Write a run file for trec_eval",
               "hrxdb-batch docs.hrx -q dev.jsonl -k 1000 --metric ip -o run.trec");
  tool.example("Ground truth for an approximate index",
               "hrxdb-batch base.fvecs -q query.fvecs -k 100 --metric l2 -o truth.ivecs");
  tool.example("Test questions that have a close copy in the training set",
               "hrxdb-batch train.hrx -q test.npy --min-score 0.95 | jq -c 'select(.hits != [])'");
  tool.example("Write the full queries x rows matrix of scores",
               "hrxdb-batch docs.npy -q queries.npy --dense -o scores.npy");
  cli::SearchArgs args{tool};
  bool dense = false;
  tool.flag("--dense", dense, "Write all scores as a queries x rows .npy matrix, instead of the top hits");
  cli::LongJob long_job{tool, args};

  return tool.run(argc, argv, [&] {
    if (long_job.serve()) return;
    for (const char* option : {"-k", "--scores-out", "--group-by", "--show", "--index"}) {
      if (dense && tool.given(option)) {
        throw usage_error(std::string{option} + " does not go with --dense, which writes every score");
      }
    }
    if (dense) args.rules.given_k = 1;  // So that a bound does not ask for lists that no matrix could hold.
    cli::CheckpointKeeper keeper = long_job.start();
    Checkpoint& checkpoint = keeper.checkpoint();
    const Corpus corpus = args.open_corpus();
    const SearchOptions options = args.rules.resolve(corpus);
    args.keep_query_stream();
    jobs::QueryFeed in{args.queries.options, corpus};

    const auto run = [&](auto&& out) {
      // A named device starts at once. Only `auto` has to see the size of the job first.
      const bool undecided = args.device.options.device == "auto";
      const std::uint64_t count = undecided ? in.guess_count() : in.known_count();
      Searcher& searcher = args.make_searcher(corpus, options, undecided ? checkpoint.left_of(count) : 0,
                                              count > 0 ? count : UINT64_MAX);
      cli::Progress progress{tool, "searching", "queries", checkpoint.left_of(in.known_count())};
      args.report(searcher, jobs::answer_in_batches(args.job(searcher, options, progress.counter()), in, out,
                                                    checkpoint));
    };
    if (dense) {
      run(DenseWriter{args.output.options, corpus});
    } else {
      run(ResultWriter{args.output.options, corpus, options});
    }
  });
}
