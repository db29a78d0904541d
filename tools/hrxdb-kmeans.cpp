// hrxdb-kmeans: cluster the rows, and write the centroids.
#include <fmt/core.h>

#include <optional>

#include "base/errors.h"
#include "base/stopwatch.h"
#include "cli/corpus_args.h"
#include "cli/device_args.h"
#include "cli/progress.h"
#include "cli/stats.h"
#include "cluster/kmeans.h"
#include "records/output/matrix_file.h"

namespace hrxdb {
namespace {

constexpr std::uint32_t kMaxCentroids = 1 << 24;

void warn_of_unusable_rows(cli::Tool& tool, const index::Points& points) {
  const std::uint64_t unusable = points.corpus.rows() - points.usable_rows;
  if (unusable == 0) return;
  tool.warn(fmt::format("{}: no cluster for {} of the rows, which have bad values{}", points.corpus.name(),
                        unusable, points.metric == Metric::kCosineDistance ? " or only zeros" : ""));
}

void print_round(const index::RoundReport& report) {
  cli::print_line(fmt::format(R"({{"round":{},"objective":{},"moved":{},"empty":{}}})", report.round,
                              report.objective, report.moved, report.empty));
}

// Both files are opened before the work, and neither appears unless both are whole.
class Output {
 public:
  Output(const std::string& centroids_path, const std::string& labels_path, std::uint32_t dims)
      : dims_{dims}, centroids_{centroids_path, MatrixLayout::kNpy, "<f4", dims} {
    if (!labels_path.empty()) labels_.emplace(labels_path, MatrixLayout::kNpyColumn, "<i4", 1);
  }

  void write(const index::Clustering& clustering) {
    const std::span values{clustering.centroids};
    for (std::size_t first = 0; first < values.size(); first += dims_) {
      centroids_.add_row(values.subspan(first, dims_));
    }
    OutputFile& file = centroids_.finish();
    file.sync();
    if (labels_) {
      for (const std::uint32_t& label : clustering.labels) labels_->add_row(std::span{&label, 1});
      labels_->finish().commit();
    }
    file.commit();
  }

 private:
  std::size_t dims_;
  MatrixFile centroids_;
  std::optional<MatrixFile> labels_;
};

}  // namespace
}  // namespace hrxdb

int main(int argc, char** argv) {
  using namespace hrxdb;
  cli::Tool tool{"hrxdb-kmeans", "Cluster the rows with k-means, and print the objective of each round."};
  tool.example("A thousand centroids", "hrxdb-kmeans docs.hrx -k 1000 -o centroids.npy");
  tool.example("Cluster by cosine, and save each row's cluster",
               "hrxdb-kmeans docs.hrx -k 50 --metric cosine -o topics.npy --labels-out labels.npy");
  cli::CorpusArgs args{tool};
  index::KMeansOptions options;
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
  cli::DeviceArgs device{tool};
  std::string output;
  std::string labels_path;
  bool stats = false;
  tool.section("Output");
  tool.option("-o, --output FILE", cli::path(output), "Write the centroids to FILE, as an FP32 .npy matrix")
      .required = true;
  tool.option("--labels-out FILE", cli::path(labels_path),
              "Write each row's cluster number to FILE, as an int32 .npy array");
  tool.flag("--stats", stats, "Print the device and times as one JSON line on stderr");

  return tool.run(argc, argv, [&] {
    cli::Files files = args.files();
    for (const auto& [role, path] : {std::pair{"--output", output}, {"--labels-out", labels_path}}) {
      if (cli::is_stdout(path)) {
        throw usage_error(fmt::format("{} names stdout, which takes the rounds", role));
      }
      cli::expect_suffix(role, path, ".npy", "hrxdb-gather --all converts one");
      files.writes(role, path);
    }
    files.check();
    const Corpus corpus = args.open();
    Output out{output, labels_path, corpus.dims()};

    const Stopwatch watch;
    device.options.expected_queries = std::uint64_t{options.k} * (options.rounds + 1);
    if (cli::goes_to_terminal("-")) tool.hide_progress();
    cli::Progress progress{tool, "clustering", "rounds"};
    auto& points = tool.keep<index::Points>(
        index::place_points(corpus, metric.starts_with("l2") ? Metric::kL2Squared : Metric::kCosineDistance,
                            {options.k}, device.options));
    warn_of_unusable_rows(tool, points);
    SearchStats report{.device = points.device, .seconds = {{"start", watch.seconds()}}};

    options.starts = starts == "sample" ? index::Starts::kSample : index::Starts::kPlusPlus;
    options.on_round = [&](const index::RoundReport& round) {
      print_round(round);
      progress.advance(1);
      report.queries += corpus.rows();
    };
    Parallel parallel{device.options.threads};
    const index::Clustering clustering = index::cluster(points, options, parallel);
    report.seconds["cluster"] = watch.seconds() - report.seconds["start"];
    out.write(clustering);
    if (stats) tool.console().print_line(cli::stats_line(report, {}, corpus));
  });
}
