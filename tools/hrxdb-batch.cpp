// hrxdb-batch: print the rows nearest to each of many queries, as fast as they can be searched.
#include "cli/long_job.h"
#include "cli/search_args.h"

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
  tool.example(
      "Hard negatives and their texts, as a table",
      "hrxdb-batch corpus/ -q pairs.parquet --relative-margin 0.05 --show text -o negatives.parquet");
  tool.example("Write the full queries x rows matrix of scores",
               "hrxdb-batch docs.npy -q queries.npy --dense -o scores.npy");
  cli::SearchArgs args{tool};
  bool dense = false;
  tool.flag("--dense", dense, "Write all scores as a queries x rows .npy matrix, instead of the top hits");
  cli::LongJob long_job{tool, args};

  return tool.run(argc, argv, [&] {
    if (long_job.serve()) return;
    const JobControl control = long_job.control();
    if (dense) {
      args.run<ScoreRecord>(JobKind::kScoreAll, [&](const Corpus& corpus, auto& out) {
        return score_all(corpus, args.queries, args.options, out, control);
      });
    } else {
      args.run<Answer>(JobKind::kSearch, [&](const Corpus& corpus, auto& out) {
        return search(corpus, args.queries, args.options, out, control);
      });
    }
  });
}
