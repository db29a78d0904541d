// hrxdb-kmeans: cluster the rows, and write the centroids.
#include <fmt/core.h>

#include <optional>

#include "base/errors.h"
#include "cli/corpus_args.h"
#include "cli/device_args.h"
#include "cli/job_args.h"
#include "cli/stats.h"
#include "hrxdb/jobs.h"

namespace hrxdb {
namespace {

constexpr std::uint32_t kMaxCentroids = 1 << 24;

void print_round(const KMeansRound& report) {
  cli::print_line(fmt::format(R"({{"round":{},"objective":{},"moved":{},"empty":{}}})", report.round,
                              report.objective, report.moved, report.empty));
}

}  // namespace
}  // namespace hrxdb

int main(int argc, char** argv) {
  using namespace hrxdb;
  cli::Tool tool{"hrxdb-kmeans", "Cluster the rows with k-means, and print the objective of each round."};
  tool.example("A thousand centroids", "hrxdb-kmeans docs.hrx -k 1000 -o centroids.npy");
  tool.example("Cluster by cosine, and save each row's cluster",
               "hrxdb-kmeans docs.hrx -k 50 --metric cosine -o topics.npy --labels-out labels.npy");
  tool.example("A table of the ids and clusters of the rows that meet a condition",
               R"(hrxdb-kmeans crawl/ -k 50 --where "lang = 'en'" --labels-out labels.parquet)");
  cli::CorpusArgs args{tool};
  ClusterOptions options;
  std::string metric = "l2";
  std::string starts = "kmeans++";
  tool.section("Clusters");
  tool.option("-k N", cli::count(options.k, 1, kMaxCentroids), "Number of clusters").required = true;
  tool.option("--metric NAME", cli::choice(metric, {"l2", "l2sq", "cosine", "cosine-distance"}),
              "Distance metric; cosine gives spherical k-means (default: l2)");
  tool.option("--starts NAME", cli::choice(starts, {"kmeans++", "sample"}),
              "How to choose the initial centroids (default: kmeans++)");
  tool.option("--rounds N", cli::count(options.rounds), "Maximum number of iterations (default: 20)");
  tool.option("--seed N", cli::count(options.seed), "Random seed (default: 0)");
  cli::declare_filters(tool, options.filter);
  cli::declare_device(tool, options.device);
  OutputOptions output{.path = ""};
  bool stats = false;
  tool.section("Output");
  tool.option("-o, --output FILE", cli::path(output.path),
              "Write the centroids to FILE, as an FP32 .npy matrix or a table");
  tool.option("--labels-out FILE", cli::path(output.labels_path),
              "Write each row's cluster number to FILE, as an int32 .npy array or a table");
  tool.option("--show COLUMN,...", cli::names(output.show),
              "Add these columns to a table of labels; '*' means all of them");
  cli::declare_output_header(tool, output);
  tool.flag("--stats", stats, "Print the device and times as one JSON line on stderr");

  return tool.run(argc, argv, [&] {
    if (output.path.empty() && output.labels_path.empty()) {
      throw usage_error("--output is missing", "give it, --labels-out or both");
    }
    JobFiles files = args.files();
    cli::list_files(options.filter, files);
    for (const auto& [role, path] :
         {std::pair{"--output", output.path}, {"--labels-out", output.labels_path}}) {
      if (cli::is_stdout(path)) {
        throw usage_error(fmt::format("{} names stdout, which takes the rounds", role));
      }
      files.writes(role, path);
    }
    const auto out = open_output<Clustering>(output);
    files.check_and_watch();
    options.is_spherical = metric.starts_with("cosine");
    options.sample_starts = starts == "sample";
    options.on_round = print_round;
    const Corpus corpus = args.open();
    if (cli::goes_to_terminal("-")) tool.hide_progress();
    const SearchStats report = kmeans(corpus, options, *out, tool.job_control());
    if (stats) cli::print_stats(tool, report, corpus);
  });
}
