// hrxdb-graph: search a corpus against itself, for neighbours, close pairs, duplicates or components.
#include <fmt/core.h>

#include "base/errors.h"
#include "cli/long_job.h"
#include "cli/search_args.h"

using namespace hrxdb;

int main(int argc, char** argv) {
  cli::Tool tool{
      "hrxdb-graph",
      "Search a corpus against itself or another: neighbours, pairs, duplicates, components or matches."};
  tool.example("The ten nearest other rows of each row", "hrxdb-graph docs.npy");
  tool.example("A graph for UMAP",
               "hrxdb-graph docs.hrx -k 15 --self first --metric l2 -o rows.npy --scores-out distances.npy");
  tool.example("Every pair of near-copies", "hrxdb-graph docs.hrx --pairs --min-score 0.98 -o pairs.tsv");
  tool.example("List the rows that remain after deduplication",
               "hrxdb-graph docs.hrx --dedup --min-score 0.98 | jq 'select(.keep) | .row'");
  tool.example(
      "Copy the rows that are not yet in another data set",
      "hrxdb-graph crawl/ --dedup --min-score 0.95 --against corpus/ --kept-out new/ -o decisions.parquet");
  tool.example("Find the sentences that are translations of each other",
               "hrxdb-graph en.npy --against de.npy --match --min-margin 1.06 -o pairs.tsv");
  std::string self;
  bool pairs = false;
  bool dedup = false;
  bool components = false;
  bool match = false;
  std::optional<float> min_margin;
  std::optional<RowRange> query_rows;
  std::vector<std::string> against;
  std::string prefer;
  std::string kept_path;
  tool.section("Graph");
  tool.option("--self PLACE", cli::choice(self, {"exclude", "first"}),
              "Leave each row out of its own neighbours, or list it first (default: exclude)");
  tool.flag("--pairs", pairs, "Print every pair of rows whose score passes --min-score or --max-score");
  tool.flag("--dedup", dedup,
            "Print whether to keep each row, or drop it as a near-duplicate of an earlier one");
  tool.flag("--components", components, "Print each row's connected component, named by its lowest row");
  tool.flag("--match", match,
            "Match the rows one to one with those of --against, by margin; -k is 4 by default");
  tool.option("--min-margin M", cli::score(min_margin),
              "With --match: print only pairs whose margin is M or more");
  tool.option("--query-rows A:B", cli::maybe(query_rows, cli::range),
              "Print only the neighbours or pairs of rows A to B-1");
  tool.option("--against CORPUS", cli::paths(against),
              "With --dedup, --pairs or --match: compare the rows with those of this other corpus");
  tool.option("--prefer COLUMN[:desc]", cli::text(prefer),
              "With --dedup: of each set of duplicates, keep the first in the order of this column");
  tool.option("--kept-out PATH", cli::path(kept_path),
              "With --dedup: write the kept rows, with all their columns, to a new folder or a file");
  cli::SearchArgs args{tool, cli::QueriesFrom::kCorpus};
  cli::LongJob long_job{tool, args};

  return tool.run(argc, argv, [&] {
    if (long_job.serve()) return;
    const std::string job = pairs        ? "--pairs"
                            : dedup      ? "--dedup"
                            : components ? "--components"
                            : match      ? "--match"
                                         : "";
    for (const std::string other :
         {"--dedup", "--components", "--match", "--self", "--scores-out", "--run-name"}) {
      if (!job.empty() && other != job && tool.given(other))
        throw usage_error(fmt::format("{} does not go with {}", other, job));
    }
    args.options.self_first = self == "first";
    args.options.query_rows = query_rows;
    args.options.min_margin = min_margin;
    args.options.prefer = prefer;
    args.options.kept_path = kept_path;
    args.against = against;
    const JobControl control = long_job.control();
    const auto with = [&](auto find) {
      return [&, find](const Corpus& corpus, auto& out) { return find(corpus, args.options, out, control); };
    };
    if (pairs) return args.run<PairRecord>(JobKind::kPairs, with(find_pairs));
    if (match) return args.run<MatchRecord>(JobKind::kMatch, with(find_matches));
    if (dedup) return args.run<DedupRecord>(JobKind::kDedup, with(deduplicate));
    if (components) return args.run<ComponentRecord>(JobKind::kComponents, with(find_components));
    args.run<Answer>(JobKind::kGraph, with(knn_graph));
  });
}
