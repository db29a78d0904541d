// Expands the lists of values on hrxdb-sweep's command line into all their combinations.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "bench/args.h"
#include "bench/workload.h"
#include "cli/tool.h"
#include "hrxdb/searcher.h"

namespace hrxdb::sweep {

// Lets some of hrxdb-bench's options take a list of values; each such option is an axis. A point of the grid
// is made by storing one value for each axis, so the options mean just what they do in hrxdb-bench.
class Grid {
 public:
  Grid(cli::Tool& tool, bench::TrialArgs& args);

  // Sorted by dimension, and then by rows.
  [[nodiscard]] std::vector<bench::Workload> workloads() const;
  // Each device with each sketch.
  [[nodiscard]] std::vector<DeviceOptions> devices() const;
  // Each --schedule with each combination of the --axis values. Empty if neither is given.
  [[nodiscard]] std::vector<std::string> schedules() const;

 private:
  struct Axis {
    std::function<bool(const std::string&)> store;  // The option's original Value::store, for one value.
    std::vector<std::string> values;
  };

  void make_axis(cli::Option& option);
  void for_each_point(std::span<const char* const> options, const std::function<void()>& visit) const;

  const bench::TrialArgs& args_;
  std::map<std::string, Axis> axes_;                     // By the option's name.
  std::vector<std::vector<std::string>> schedule_axes_;  // The NAME=VALUE items of each.
};

}  // namespace hrxdb::sweep
