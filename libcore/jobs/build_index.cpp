// The index job: builds an index, and measures its recall at the default effort before the file appears.
#include "base/stopwatch.h"
#include "hrxdb/jobs.h"
#include "index/index_type.h"
#include "index/recall.h"
#include "search/device.h"

namespace hrxdb {
namespace {

constexpr std::size_t kCheckedRows = 500;

std::optional<double> measure_recall(const Index& index, const Corpus& corpus, DeviceOptions device) {
  const SearchOptions options{.metric = index.metric()};
  device.expected_queries = kCheckedRows;
  std::optional<Searcher> searcher{std::in_place, corpus, device};
  const index::RecallMeter meter{*searcher, index::QuerySample::of_rows(corpus, options, kCheckedRows),
                                 options};
  if (meter.queries() == 0) return std::nullopt;
  searcher.reset();
  device.warn = [](const std::string& /*repeated*/) {};
  searcher = index.searcher(corpus, {}, device);
  return meter.measure(*searcher).value;
}

}  // namespace

IndexReport build_index(const Corpus& corpus, const std::string& path, const IndexOptions& options,
                        const DeviceOptions& device, const JobControl& control,
                        const std::function<void(const Index&, const IndexReport&)>& before_commit) {
  // Check the device now. A binary index uses it only to measure recall, after the whole build.
  if (device.device != "auto") find_devices(device.device, device.threads);
  control.begin({"indexing", "rows", corpus.rows()});
  IndexOptions counted = options;
  counted.on_rows = [&](std::size_t rows) {
    if (options.on_rows) options.on_rows(rows);
    control.advance(rows);
  };
  const Stopwatch watch;
  IndexReport report;
  report.stats.device = index::build_file(corpus, path, counted, device, [&](const Index& index) {
    const double seconds = watch.seconds();
    try {
      report.recall = measure_recall(index, corpus, device);
    } catch (const Error& error) {
      // A budget that is enough to build an index may be too small to search it. Then measure on the CPU, as
      // the recall is the same on any device.
      if (error.kind() != ErrorKind::kUsage || device.memory_bytes == 0) throw;
      report.recall = measure_recall(index, corpus, {.device = "cpu", .threads = device.threads});
    }
    report.stats.seconds = {{"build", seconds}, {"recall", watch.seconds() - seconds}};
    if (before_commit) before_commit(index, report);
  });
  return report;
}

}  // namespace hrxdb
