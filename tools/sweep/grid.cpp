// Wraps the options that take lists, and walks through their combinations.
#include "sweep/grid.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/errors.h"
#include "base/text.h"

namespace hrxdb::sweep {
namespace {

constexpr std::array kWorkloadAxes{"--dims", "--generate", "--batch", "-k", "--metric"};
constexpr std::array kDeviceAxes{"--device", "--sketch"};

// Stores "a=1,2" as the items "a=1" and "a=2".
cli::Value schedule_axis(std::vector<std::vector<std::string>>& axes) {
  const auto store = [&axes](const std::string& text) {
    const std::vector<std::string_view> sides = split(text, '=');
    if (sides.size() != 2 || sides[0].empty()) return false;
    std::vector<std::string>& items = axes.emplace_back();
    for (const std::string_view value : split(sides[1], ',')) {
      if (value.empty()) return false;
      items.push_back(fmt::format("{}={}", sides[0], value));
    }
    return true;
  };
  return {.store = store, .expected = "NAME=VALUE,VALUE,...", .repeat = cli::Value::Repeat::kCollect};
}

}  // namespace

Grid::Grid(cli::Tool& tool, bench::TrialArgs& args) : args_{args} {
  for (const char* name : kWorkloadAxes) make_axis(tool.option_named(name));
  for (const char* name : kDeviceAxes) make_axis(tool.option_named(name));
  tool.option_named("--schedule").help =
      "A set of kernel parameters to try, as NAME=VALUE,...; may be repeated";
  tool.option_named("--workload").help =
      "Search presets of hrxdb-bench to run, such as one, page, bulk or all. Other options override a "
      "preset's settings";
  tool.option_named("--dims").help =
      "Number of dimensions of the generated rows, or of a raw file with no header";
  tool.section("Device");
  tool.option("--axis NAME=VALUE,...", schedule_axis(schedule_axes_),
              "Try each value of one kernel parameter; repeat the option to try all combinations");
}

void Grid::make_axis(cli::Option& option) {
  Axis& axis = axes_[option.name()] = {.store = option.value.store};
  option.value_name += ",...";
  option.value.expected += ", or a list of such,";
  option.value.store = [&axis](const std::string& list) {
    const std::vector<std::string_view> values = split(list, ',');
    axis.values.assign(values.begin(), values.end());
    return std::ranges::all_of(axis.values, axis.store);
  };
}

void Grid::for_each_point(std::span<const char* const> options, const std::function<void()>& visit) const {
  if (options.empty()) {
    visit();
    return;
  }
  const Axis& axis = axes_.at(options.front());
  if (axis.values.empty()) for_each_point(options.subspan(1), visit);
  for (const std::string& value : axis.values) {
    axis.store(value);
    for_each_point(options.subspan(1), visit);
  }
}

std::vector<bench::Workload> Grid::workloads() const {
  if (!args_.corpus.paths.empty() && axes_.at("--dims").values.size() > 1) {
    throw usage_error("--dims describes the CORPUS, so it takes one value");
  }
  std::vector<bench::Workload> all;
  const auto size_of = [](const bench::Workload& each) { return std::pair{each.dims, each.rows}; };
  for_each_point(kWorkloadAxes, [&] {
    for (const bench::Workload& workload : args_.workloads.resolve(args_.corpus)) {
      if (workload.metric == Metric::kMaxSim)
        throw usage_error("--metric maxsim cannot be swept", "time it with hrxdb-bench");
      if (workload.scores_given || workload.is_primitive || workload.is_job()) {
        throw usage_error(std::string{workload.name} + " is no search",
                          "give hrxdb-bench several --schedule");
      }
      all.insert(std::ranges::upper_bound(all, size_of(workload), {}, size_of), workload);
    }
  });
  return all;
}

std::vector<DeviceOptions> Grid::devices() const {
  std::vector<DeviceOptions> all;
  for_each_point(kDeviceAxes, [&] { all.push_back(args_.device); });
  return all;
}

std::vector<std::string> Grid::schedules() const {
  std::vector<std::string> all = args_.schedules;
  for (const std::vector<std::string>& items : schedule_axes_) {
    if (all.empty()) all.emplace_back();
    for (const std::string& start : std::exchange(all, {})) {
      for (const std::string& item : items) {
        all.push_back(start.empty() ? item : fmt::format("{},{}", start, item));
      }
    }
  }
  return all;
}

}  // namespace hrxdb::sweep
