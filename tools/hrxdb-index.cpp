// hrxdb-index: build an index for approximate search, and measure its recall.
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/errors.h"
#include "base/names.h"
#include "base/stopwatch.h"
#include "cli/corpus_args.h"
#include "cli/device_args.h"
#include "cli/progress.h"
#include "cli/stats.h"
#include "index/index_type.h"
#include "index/recall.h"
#include "search/device.h"

namespace hrxdb {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kCheckedRows = 500;
constexpr std::uint32_t kMaxLists = 1 << 24;

cli::Value index_type(IndexType& target) {
  std::vector<std::string> names;
  for (const index::Type* type : index::all_types()) names.emplace_back(type->name);
  return cli::choice_with([&target](const std::string& name) { target = index::find_type(name)->type; },
                          names);
}

// Of the ten nearest other rows of a few rows, at the default effort.
Json measure_recall(const Index& index, const Corpus& corpus, DeviceOptions device) {
  const SearchOptions options{.metric = index.metric()};
  device.expected_queries = kCheckedRows;
  std::optional<Searcher> searcher{std::in_place, corpus, device};
  const index::Yardstick yardstick{*searcher, index::Sample::of_rows(corpus, options, kCheckedRows), options};
  if (yardstick.queries() == 0) return {};
  searcher.reset();
  device.warn = [](const std::string& /*repeated*/) {};
  searcher = index.searcher(corpus, {}, device);
  return std::round(yardstick.measure(*searcher).value * 1e3) / 1e3;
}

// A budget that builds an index may be too small to search it. The recall is the same on any device.
Json measure_recall_anywhere(const Index& index, const Corpus& corpus, const DeviceOptions& device) {
  try {
    return measure_recall(index, corpus, device);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUsage || device.memory_bytes == 0) throw;
  }
  return measure_recall(index, corpus, {.device = "cpu", .threads = device.threads});
}

Json summarise(const Index& index) {
  const index::File& file = index.impl().file;
  Json json{{"type", file.type().name},
            {"metric", name_of(file.metric())},
            {"rows", file.rows()},
            {"dims", file.dims()}};
  for (const auto& [name, value] : file.type().describe(file)) json[name] = value;
  json["bytes"] = file.header().file_bytes;
  return json;
}

}  // namespace
}  // namespace hrxdb

int main(int argc, char** argv) {
  using namespace hrxdb;
  cli::Tool tool{"hrxdb-index", "Build an index for approximate search, and measure its recall."};
  tool.example("Build a cosine index with default settings", "hrxdb-index docs.hrx -o docs.hrxi");
  tool.example("Smaller codes, for Euclidean distances",
               "hrxdb-index sift.fvecs --metric l2 --lists 1024 --code-bytes 16 -o sift.hrxi");
  cli::CorpusArgs args{tool};
  IndexOptions options;
  std::string output;
  tool.section("Index");
  tool.option("-o, --output FILE", cli::path(output), "The .hrxi file to write").required = true;
  tool.option("--type NAME", index_type(options.type), "The kind of index (default: ivf-pq)");
  tool.option("--metric NAME", cli::metric(options.metric),
              "The metric that searches will use (default: cosine, unless the corpus specifies one)");
  tool.option("--lists N", cli::count(options.lists, 1, kMaxLists),
              "Number of IVF lists (default: about the square root of the row count)");
  tool.option("--code-bytes N", cli::count(options.code_bytes, 1, kMaxDims),
              "Bytes per row of the compressed codes (default: chosen from the dimensions)");
  tool.option("--seed N", cli::count(options.seed), "Random seed (default: 0)");
  cli::DeviceArgs device{tool};
  bool stats = false;
  tool.section("Output");
  tool.flag("--stats", stats, "Print the device and times as one JSON line on stderr");

  return tool.run(argc, argv, [&] {
    if (cli::is_stdout(output) || std::filesystem::is_other(std::filesystem::status(output))) {
      throw usage_error(output + " is not a regular file, but the index is read back to measure it");
    }
    cli::Files files = args.files();
    files.writes("--output", output);
    files.check();
    cli::expect_suffix("--output", output, ".hrxi");
    // A binary index needs it only for the measurement, which is too late to fail.
    if (device.options.device != "auto") find_devices(device.options.device, device.options.threads);
    const Corpus corpus = args.open();
    args.take_stated_metric(corpus, options.metric);

    SearchStats report;
    std::optional<cli::Progress> progress{std::in_place, tool, "indexing", "rows", corpus.rows()};
    options.on_rows = progress->counter();
    const Stopwatch watch;
    report.device = index::build_file(corpus, output, options, device.options, [&](const Index& index) {
      const double seconds = watch.seconds();
      Json json = summarise(index);
      json["recall"] = measure_recall_anywhere(index, corpus, device.options);
      json["seconds"] = std::round(seconds * 1e3) / 1e3;
      report.seconds = {{"build", seconds}, {"recall", watch.seconds() - seconds}};
      progress.reset();
      cli::print_line(json.dump());
    });
    if (stats) tool.console().print_line(cli::stats_line(report, {}, corpus));
  });
}
