// hrxdb-eval: score a search's results against the true nearest rows, or against relevance judgements.
#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "base/errors.h"
#include "cli/tool.h"
#include "hrxdb/files.h"
#include "hrxdb/jobs.h"

using namespace hrxdb;

namespace {

std::string spell_k(std::uint64_t k) { return k == kAllRows ? R"("all")" : std::to_string(k); }

std::string spell_share(double share) {
  std::array<char, 64> digits{};
  std::to_chars(digits.begin(), digits.end() - 1, share, std::chars_format::fixed);
  return digits.data();
}

std::string report(const Evaluation& recall, std::uint64_t k) {
  const double share = static_cast<double>(recall.found) / static_cast<double>(recall.wanted);
  return fmt::format(R"({{"k":{},"queries":{},"recall":{},"ties":{}}})", spell_k(k), recall.queries,
                     spell_share(share), recall.ties);
}

std::string report(const Relevance& means, std::uint64_t k) {
  // Further digits would only show the order in which the terms were added.
  const auto spell = [](double mean) { return spell_share(std::round(mean * 1e12) / 1e12); };
  return fmt::format(R"({{"k":{},"queries":{},"ndcg":{},"mrr":{},"map":{},"recall":{},"precision":{}}})",
                     spell_k(k), means.queries, spell(means.ndcg), spell(means.mrr), spell(means.map),
                     spell(means.recall), spell(means.precision));
}

}  // namespace

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-eval", "Print the recall at k of a search's results, or score them against qrels."};
  tool.example("Compare results with published ground truth",
               "hrxdb-eval found.npy --truth groundtruth.ivecs -k 10");
  tool.example("Use an ann-benchmarks file as the ground truth",
               "hrxdb-eval run.jsonl --truth glove-100-angular.hdf5 -k 100");
  tool.example("Measure the recall lost by rounding to FP16",
               "hrxdb-batch fp16.hrx -q q.npy | hrxdb-eval - --truth fp32.jsonl");
  tool.example("nDCG and the other measures of trec_eval", "hrxdb-eval run.trec --qrels qrels.tsv -k 10");
  std::vector<std::string> paths;
  std::string qrels;
  EvalOptions options;
  tool.operands("RESULTS", paths, "The one result file to evaluate, in any format that hrxdb-batch writes")
      .operand_usage = "RESULTS";
  tool.option("--truth FILE", cli::path(options.truth),
              "The ground truth, in any result format or as ann-benchmarks HDF5");
  tool.option("--truth-scores FILE", cli::path(options.truth_scores),
              "Scores for a ground truth in npy, ivecs or ibin, so that ties count");
  tool.option("--qrels FILE", cli::path(qrels),
              "Relevance judgements from TREC or BEIR, instead of a ground truth");
  tool.option("-k N", cli::hit_count(options.k),
              "Number of hits per query to compare, or \"all\" (default: 10)");

  return tool.run(argc, argv, [&] {
    if (paths.size() > 1) {
      throw usage_error(fmt::format("{} files of results are named, but one is expected", paths.size()));
    }
    if (qrels.empty() && options.truth.empty())
      throw usage_error("--truth is missing", "give it, or else --qrels");
    if (!qrels.empty() && (tool.given("--truth") || tool.given("--truth-scores")))
      throw usage_error("--qrels does not go with a ground truth");
    JobFiles files;
    files.reads("the results", paths);
    files.reads("--truth", options.truth);
    files.reads("--truth-scores", options.truth_scores);
    files.reads("--qrels", qrels);
    files.check_and_watch();

    const JobControl control = tool.job_control();
    const std::string line =
        qrels.empty() ? report(evaluate(paths.front(), options, control), options.k)
                      : report(evaluate_relevance(paths.front(), qrels, options.k, control), options.k);
    tool.end_progress();
    cli::print_line(line);
  });
}
