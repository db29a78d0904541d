// Runs the contests between schedules, and saves their winners in the device's profile.
#include "sweep/sweep.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "base/printing.h"
#include "base/text.h"
#include "bench/check.h"
#include "cli/files.h"
#include "cli/progress.h"
#include "jobs/profile.h"
#include "search/placement.h"
#include "search/searcher_impl.h"
#include "sweep/winner.h"

namespace hrxdb::sweep {
namespace {

std::optional<std::filesystem::path> folder_to_save_in(const SweepArgs& args) {
  if (!args.save) return std::nullopt;
  auto folder = jobs::profile_folder();
  if (!folder) throw usage_error("--save has no folder for profiles", "name one in HRXDB_PROFILES");
  cli::create_folder(*folder);
  return folder;
}

cli::Value counts(std::vector<std::uint64_t>& target) {
  const auto store = [&target](const std::string& list) {
    target.clear();
    for (const std::string_view text : split(list, ',')) {
      target.push_back(text == "all" ? UINT32_MAX : cli::parse_count(text).value_or(0));
    }
    std::ranges::sort(target);
    return target.front() > 0 && target.back() <= UINT32_MAX;
  };
  return {.store = store, .expected = "a list of counts from 1 up, or \"all\","};
}

Bar bar_of(const bench::Measurement& point, bool names_sketch) {
  const bench::Timings& timings = point.timings;
  Bar bar{.label = point.device.schedule.empty() ? "default" : point.device.schedule,
          .note = timings.stats.kernel,
          .median_ms = bench::median(timings.search) * 1e3,
          .p95_ms = bench::percentile_95(timings.search) * 1e3,
          .kind = point.best == true ? Bar::Standing::kBest : Bar::Standing::kOther};
  if (names_sketch) bar.label = fmt::format("sketch {}: {}", name_of(point.device.sketch), bar.label);
  if (const auto& resources = timings.resources) {
    bar.note +=
        fmt::format(", {} registers{}", resources->registers, resources->spill_bytes > 0 ? ", spills" : "");
  }
  if (timings.against_reference.wrong_queries > 0) {
    bar.kind = Bar::Standing::kWrong;
    bar.note = "wrong answers";
  }
  return bar;
}

}  // namespace

std::optional<OutputFile> open_plot(SweepArgs& args) {
  if (args.plot_path.empty()) return std::nullopt;
  if (args.plot_path == "-") throw usage_error("--plot needs a file, as the points go to stdout");
  JobFiles files = args.files();
  files.reads("--index", args.index_path);
  files.writes("--plot", args.plot_path);
  files.check_and_watch();
  expect_suffix("--plot", args.plot_path, ".svg");
  return std::make_optional<OutputFile>(args.plot_path, OutputFile::Content::kText);
}

std::string describe(const bench::Trial& trial) {
  const bench::Workload& workload = trial.workload;
  return fmt::format("{} x {} {}, batch {}, k {}, {}", with_commas(workload.rows), workload.dims,
                     name_of(trial.corpus.dtype()), with_commas(workload.batch),
                     std::min(workload.k, workload.rows), name_of(workload.metric));
}

SweepArgs::SweepArgs(cli::Tool& tool) : TrialArgs{tool}, grid{tool, *this} {
  // The check cannot be turned off, as only right answers may win.
  tool.option_named("--check").value = cli::count(checked_queries, 1, bench::kMaxSamples);
  tool.section("Approximate search");
  tool.option("--index FILE", cli::path(index_path),
              "Measure this index's recall and speed, instead of tuning kernels");
  tool.option("--probes N,...", counts(probes), "Numbers of IVF lists to scan (default: 1, 2, 4, ... 64)");
  tool.option("--rerank N,...", counts(reranks),
              "Numbers of candidates to re-rank (default: several multiples of k)");
  tool.section("Output");
  tool.flag("--save", save, "Save the fastest settings in the device's profile, for the other tools to use");
  tool.option("--plot FILE", cli::path(plot_path), "Plot the results in FILE, as SVG");
}

Sweep::Sweep(cli::Tool& tool, SweepArgs& args)
    : tool_{tool},
      args_{args},
      workloads_{args.grid.workloads()},
      devices_{args.grid.devices()},
      profile_folder_{folder_to_save_in(args)},
      plot_{open_plot(args)},
      trials_{tool, args, parallel_} {}

void Sweep::run() {
  for (auto next = workloads_.begin(); next != workloads_.end();) {
    const auto end = std::ranges::upper_bound(workloads_, next->dims, {}, &bench::Workload::dims);
    latest_searchers_.clear();
    trials_.keep_only(end[-1]);
    for (; next != end; ++next) run_workload(*next);
  }
  if (!plot_) return;
  plot_->write(draw_svg(panels_));
  plot_->commit();
}

void Sweep::run_workload(const bench::Workload& workload) {
  const bench::Trial trial = trials_.make(workload);
  // Made after the first searcher, so that a bad device is reported at once.
  std::optional<bench::AnswerKey> key;
  std::string last_device;
  for (const DeviceOptions& device : devices_) {
    const bench::Measurement blank = trials_.blank_measurement(device, trial.workload);
    // Warm the device up first, as an idle one is slow at first, which would penalise the first schedule.
    Searcher& opener = new_searcher(trial.corpus, blank.device);
    if (!key) key.emplace(trial, args_.checked_queries, parallel_);
    time_trial(trial, opener, *key, 0, parallel_);
    const std::vector<std::string> schedules = entrants(trial, *opener.impl().engine, blank.device);
    std::vector<bench::Measurement> contest;
    {
      cli::Progress progress{tool_, describe(trial), "schedules", schedules.size()};
      for (const std::string& schedule : schedules) {
        bench::Measurement& point = contest.emplace_back(blank);
        point.device.schedule = schedule;
        point.timings = time_trial(trial, new_searcher(trial.corpus, point.device), *key, 0, parallel_);
        progress.advance(1);
      }
    }

    bench::Measurement* winner = pick_winner(contest);
    if (winner != nullptr && profile_folder_) save(trial, *winner);
    for (bench::Measurement& point : contest) {
      point.best = &point == winner;
      publish(tool_, trial, point);
    }
    add_to_plot(trial, contest, std::exchange(last_device, device.device) != device.device);
  }
}

// The device's previous searcher is kept until the new one is made, so that the rows stay loaded.
Searcher& Sweep::new_searcher(const Corpus& corpus, const DeviceOptions& device) {
  std::erase_if(latest_searchers_,
                [&](const auto& old) { return &old.second.corpus().impl() != &corpus.impl(); });
  return latest_searchers_.insert_or_assign(device.device, Searcher{corpus, device}).first->second;
}

// The schedules to try: the default, so that no winner is slower than it, and then those of the user or the
// engine. The device may refuse some combinations of --axis values; it is an error only if it refuses all.
std::vector<std::string> Sweep::entrants(const bench::Trial& trial, backend::Engine& engine,
                                         DeviceOptions device) {
  std::vector<std::string> wanted = args_.grid.schedules();
  if (wanted.empty()) wanted = engine.benchmarks().schedules(trial.workload.batch);

  std::vector<std::string> accepted{""};
  std::vector<Error> refusals;
  for (const std::string& schedule : wanted) {
    if (std::ranges::find(accepted, schedule) != accepted.end()) continue;
    try {
      device.schedule = schedule;
      new_searcher(trial.corpus, device);
      accepted.push_back(schedule);
    } catch (const Error& refusal) {
      refusals.push_back(refusal);
    }
  }
  if (accepted.size() == 1 && !refusals.empty()) throw Error{refusals.front()};
  for (const Error& refusal : refusals) tool_.warn(fmt::format("skipped a point: {}", refusal.what()));
  return accepted;
}

void Sweep::save(const bench::Trial& trial, bench::Measurement& winner) {
  // Compute the shape under the default schedule, as the tools do when they look it up.
  DeviceOptions device = winner.device;
  device.schedule.clear();
  const jobs::SearchShape shape = jobs::shape_of(new_searcher(trial.corpus, device), device.sketch,
                                                 trial.workload.batch, trial.workload.k);

  jobs::Profile profile{*profile_folder_, winner.timings.stats.device, device.warn};
  profile.put({shape, winner.device.schedule});
  profile.save();
  winner.profile = profile.path();
}

void Sweep::add_to_plot(const bench::Trial& trial, std::span<const bench::Measurement> contest,
                        bool new_panel) {
  if (new_panel) {
    const bench::Measurement& first = contest.front();
    const std::string& device = first.timings.stats.device;
    panels_.push_back(
        {.title = describe(trial),
         .subtitle = fmt::format("{} on {} ({})",
                                 first.like_name.empty() ? first.corpus_name : "rows like " + first.like_name,
                                 device, chip_of(device)),
         .read_control_ms = bench::median(first.timings.read_control) * 1e3});
  }
  for (const bench::Measurement& point : contest) {
    panels_.back().bars.push_back(bar_of(point, tool_.given("--sketch")));
  }
}

}  // namespace hrxdb::sweep
