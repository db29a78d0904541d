// hrxdb-eval: print the recall of a search's results against the true nearest rows.
#include <fmt/core.h>

#include <array>
#include <charconv>

#include "base/errors.h"
#include "cli/tool.h"
#include "hrxdb/files.h"
#include "hrxdb/jobs.h"

using namespace hrxdb;

namespace {

std::string report(const Evaluation& recall, std::uint64_t k) {
  const double share = static_cast<double>(recall.found) / static_cast<double>(recall.wanted);
  std::array<char, 64> digits{};
  std::to_chars(digits.begin(), digits.end(), share, std::chars_format::fixed);
  return fmt::format(R"({{"k":{},"queries":{},"recall":{},"ties":{}}})",
                     k == kAllRows ? R"("all")" : std::to_string(k), recall.queries, digits.data(),
                     recall.ties);
}

}  // namespace

int main(int argc, char** argv) {
  cli::Tool tool{"hrxdb-eval", "Print the recall at k of a search's results."};
  tool.example("Compare results with published ground truth",
               "hrxdb-eval found.npy --truth groundtruth.ivecs -k 10");
  tool.example("Use an ann-benchmarks file as the ground truth",
               "hrxdb-eval run.jsonl --truth glove-100-angular.hdf5 -k 100");
  tool.example("Measure the recall lost by rounding to FP16",
               "hrxdb-batch fp16.hrx -q q.npy | hrxdb-eval - --truth fp32.jsonl");
  std::vector<std::string> paths;
  EvalOptions options;
  tool.operands("RESULTS", paths,
                "The one result file to evaluate: jsonl, tsv, trec, npy, ivecs, ibin or bigann")
      .operand_usage = "RESULTS";
  tool.option("--truth FILE", cli::path(options.truth),
              "The ground truth, in any result format or as ann-benchmarks HDF5")
      .required = true;
  tool.option("--truth-scores FILE", cli::path(options.truth_scores),
              "Scores for a ground truth in npy, ivecs or ibin, so that ties count");
  tool.option("-k N", cli::hit_count(options.k),
              "Number of hits per query to compare, or \"all\" (default: 10)");

  return tool.run(argc, argv, [&] {
    if (paths.size() > 1) {
      throw usage_error(fmt::format("{} files of results are named, but one is expected", paths.size()));
    }
    JobFiles files;
    files.reads("the results", paths);
    files.reads("--truth", options.truth);
    files.reads("--truth-scores", options.truth_scores);
    files.check_and_watch();

    const Evaluation evaluation = evaluate(paths.front(), options, tool.job_control());
    tool.end_progress();
    cli::print_line(report(evaluation, options.k));
  });
}
