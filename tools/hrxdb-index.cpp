// hrxdb-index: build an index for approximate search, and measure its recall.
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/errors.h"
#include "base/names.h"
#include "cli/corpus_args.h"
#include "cli/device_args.h"
#include "cli/stats.h"
#include "hrxdb/jobs.h"

namespace hrxdb {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::uint32_t kMaxLists = 1 << 24;

Json summary(const FileDescription& file, const IndexReport& report) {
  const auto rounded = [](double number) { return std::round(number * 1e3) / 1e3; };
  Json json{{"type", file.index->type},
            {"metric", name_of(file.index->metric)},
            {"rows", file.rows},
            {"dims", file.dims}};
  for (const auto& [name, value] : file.index->parameters) json[name] = value;
  json["bytes"] = file.file_bytes;
  json["recall"] = report.recall ? Json(rounded(*report.recall)) : Json();
  json["seconds"] = rounded(report.stats.seconds.at("build"));
  return json;
}

}  // namespace
}  // namespace hrxdb

int main(int argc, char** argv) {
  using namespace hrxdb;
  cli::Tool tool{"hrxdb-index", "Build an index for approximate search, and measure its recall."};
  tool.example("Build a cosine index with default settings", "hrxdb-index docs.hrx -o docs.hrxi");
  tool.example("Small codes, for Euclidean distances",
               "hrxdb-index sift.fvecs --metric l2 --lists 1024 --code-bytes 16 -o sift.hrxi");
  cli::CorpusArgs args{tool};
  IndexOptions options;
  std::string output;
  tool.section("Index");
  tool.option("-o, --output FILE", cli::path(output), "The .hrxi file to write").required = true;
  tool.option("--type NAME", cli::enumerator(options.type, {"ivf-pq", "ivf-flat", "binary", "auto"}),
              "The kind of index (default: auto)");
  tool.option("--metric NAME", cli::unlisting(cli::metric(options.metric), "hamming maxsim"),
              "The metric that searches will use (default: cosine, unless the corpus specifies one)");
  tool.option("--lists N", cli::count(options.lists, 1, kMaxLists),
              "Number of IVF lists (default: about the square root of the row count)");
  tool.option("--code-bytes N", cli::count(options.code_bytes, 1, kMaxDims),
              "Bytes per row of the compressed codes (default: chosen from the dimensions)");
  tool.option("--seed N", cli::count(options.seed), "Random seed (default: 0)");
  DeviceOptions device;
  cli::declare_device(tool, device);
  bool stats = false;
  tool.section("Output");
  tool.flag("--stats", stats, "Print the device and times as one JSON line on stderr");

  return tool.run(argc, argv, [&] {
    if (cli::is_stdout(output) || std::filesystem::is_other(std::filesystem::status(output))) {
      throw usage_error(output + " is not a regular file, but the index is read back to measure it");
    }
    JobFiles files = args.files();
    files.writes("--output", output);
    files.check_and_watch();
    expect_suffix("--output", output, ".hrxi");

    const Corpus corpus = args.open();
    if (!tool.given("--metric")) options.metric = corpus.metric().value_or(Metric::kCosine);
    // Print the summary before the file is committed, so that a run that fails to print leaves the old file.
    const auto print_summary = [&](const Index& index, const IndexReport& report) {
      tool.end_progress();
      cli::print_line(summary(describe(index), report).dump());
    };
    const IndexReport report =
        build_index(corpus, output, options, device, tool.job_control(), print_summary);
    if (stats) cli::print_stats(tool, report.stats, corpus);
  });
}
