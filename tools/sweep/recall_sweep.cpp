// Times an exact search and then each effort of the index, and collects the curves for --plot.
#include "sweep/recall_sweep.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/names.h"
#include "base/stopwatch.h"
#include "bench/timing.h"
#include "cli/job_args.h"
#include "cli/progress.h"
#include "index/index_type.h"
#include "index/recall.h"
#include "search/placement.h"
#include "sweep/recall_plot.h"

namespace hrxdb::sweep {
namespace {

using Json = nlohmann::ordered_json;
using Counts = std::vector<std::uint64_t>;

constexpr std::uint64_t kBatch = 1000;
constexpr std::uint32_t kSamples = 5;
constexpr std::size_t kCheckedQueries = 1000;

std::string label_of(std::uint64_t effort) { return effort == UINT32_MAX ? "all" : std::to_string(effort); }

class RecallSweep {
 public:
  RecallSweep(cli::Tool& tool, SweepArgs& args)
      : tool_{tool},
        args_{args},
        index_{Index::open(args.index_path)},
        plot_{open_plot(args)},
        trials_{tool, args, parallel_} {
    index::expect_effort(file_, {static_cast<std::uint32_t>(args.probes.size()), args.reranks.size()});
  }

  void run() {
    for (const bench::Workload& workload : args_.grid.workloads()) {
      const bench::Trial trial = trials_.make(with_defaults(workload));
      index::expect_metric(file_, trial.options.metric);
      file_.expect_corpus(trial.corpus, 0);
      for (DeviceOptions device : args_.grid.devices()) {
        if (!args_.schedules.empty()) device.schedule = args_.schedules.front();
        run_panel(trial, trials_.blank_measurement(device, trial.workload).device);
      }
    }
    if (!plot_) return;
    plot_->write(draw_svg(panels_));
    plot_->commit();
  }

 private:
  [[nodiscard]] bench::Workload with_defaults(bench::Workload workload) const {
    if (workload.exclude_best != 0) {
      throw usage_error("queries that exclude their best rows do not go with --index");
    }
    if (!tool_.given("--metric")) workload.metric = index_.metric();
    if (!tool_.given("--batch") && !tool_.given("--workload")) workload.batch = kBatch;
    if (!tool_.given("--samples")) workload.samples = kSamples;
    if (!tool_.given("--warmups")) workload.warmups = 1;
    return workload;
  }

  // The values to try. They are just {0} if the type of index lacks that setting.
  [[nodiscard]] Counts probes() const {
    if (!args_.probes.empty()) return args_.probes;
    return file_.type().has_probes ? Counts{1, 2, 4, 8, 16, 32, 64} : Counts{0};
  }
  [[nodiscard]] Counts reranks(std::uint64_t k) const {
    if (!args_.reranks.empty()) return args_.reranks;
    if (!file_.type().has_rerank) return {0};
    return file_.type().has_probes ? Counts{2 * k, 8 * k, 32 * k}
                                   : Counts{2 * k, 8 * k, 32 * k, 128 * k, 512 * k};
  }

  void run_panel(const bench::Trial& trial, const DeviceOptions& device) {
    const cli::Progress progress{tool_, describe(trial)};
    const std::size_t checked = tool_.given("--check") ? args_.checked_queries : kCheckedQueries;
    std::optional<Searcher> searcher{std::in_place, trial.corpus, device};
    const index::RecallMeter meter{
        *searcher,
        {trial.queries.first(checked, parallel_), std::vector<QueryRules>(checked)},
        trial.options};
    if (meter.queries() == 0) throw data_error("no query has a hit, so there is no recall to measure");

    const std::string placed = searcher->stats().device;
    RecallPanel& panel = panels_.emplace_back(RecallPanel{
        .title = describe(trial),
        .subtitle =
            fmt::format("{} ({}) on {} ({})", file_.name(), file_.type().name, placed, chip_of(placed)),
        .labels_mean = file_.type().has_probes ? "probes" : "rerank",
        .exact_queries_per_second = measure(trial, *searcher, meter, std::nullopt).queries_per_second});
    searcher.reset();
    searcher = index_.searcher(trial.corpus, {}, device);

    const bool both = file_.type().has_probes && file_.type().has_rerank;
    for (const std::uint64_t rerank : reranks(trial.workload.hits())) {
      if (both || panel.curves.empty()) {
        panel.curves.push_back({both ? "rerank " + label_of(rerank) : std::string{file_.type().name}});
      }
      for (const std::uint64_t count : probes()) {
        const Effort effort{static_cast<std::uint32_t>(count), rerank};
        set_effort(*searcher, effort);
        panel.curves.back().marks.push_back(measure(trial, *searcher, meter, effort));
      }
    }
  }

  // The median time from queries on the host to hits on the host, with fresh queries for each sample.
  double time_batch(const bench::Trial& trial, Searcher& searcher) {
    const bench::Workload& workload = trial.workload;
    std::vector<float> queries(workload.batch * workload.dims);
    bench::Samples samples;
    for (std::uint64_t left = workload.warmups + workload.samples; left-- > 0;) {
      trial.queries.fill(left * workload.batch, queries, parallel_);
      const Stopwatch watch;
      searcher.search(queries, trial.options, results_);
      if (left < workload.samples) samples.push_back(watch.seconds());
    }
    return bench::median(samples);
  }

  // Measures and prints one point of the curve. With no `effort`, it is the exact search.
  Mark measure(const bench::Trial& trial, Searcher& searcher, const index::RecallMeter& meter,
               std::optional<Effort> effort) {
    const bench::Workload& workload = trial.workload;
    const double seconds = time_batch(trial, searcher);
    const Effort parts = effort.value_or(Effort{});
    const Mark mark{label_of(parts.probes != 0 ? parts.probes : parts.rerank),
                    effort ? meter.measure(searcher).value : 1,
                    static_cast<double>(workload.batch) / seconds};
    Json json{{"type", effort ? file_.type().name : "exact"},
              {"device", searcher.stats().device},
              {"rows", workload.rows},
              {"dims", workload.dims},
              {"batch", workload.batch},
              {"k", std::min(workload.k, workload.rows)},
              {"metric", name_of(workload.metric)}};
    if (parts.probes != 0) json["probes"] = Json::parse(cli::spell_effort(parts.probes));
    if (parts.rerank != 0) json["rerank"] = Json::parse(cli::spell_effort(parts.rerank));
    json["recall"] = std::round(mark.recall * 1e4) / 1e4;
    json["median_ms"] = std::round(seconds * 1e6) / 1e3;
    json["queries_per_second"] = std::round(mark.queries_per_second * 10) / 10;
    cli::print_line(json.dump());
    return mark;
  }

  cli::Tool& tool_;
  const SweepArgs& args_;
  const Index index_;
  const index::File& file_ = index_.impl().file;
  std::optional<OutputFile> plot_;
  Parallel parallel_;
  bench::TrialMaker trials_;
  Results results_;
  std::vector<RecallPanel> panels_;
};

}  // namespace

bool sweeps_recall(const cli::Tool& tool) {
  return tool.given("--index") || tool.given("--probes") || tool.given("--rerank");
}

void sweep_recall(cli::Tool& tool, SweepArgs& args) {
  if (args.index_path.empty()) throw usage_error("--probes and --rerank need --index");
  if (args.save || tool.given("--axis") || args.schedules.size() > 1) {
    throw usage_error(
        "--index sweeps efforts, not schedules, so it goes with neither --save, --axis nor several "
        "--schedule");
  }
  RecallSweep{tool, args}.run();
}

}  // namespace hrxdb::sweep
