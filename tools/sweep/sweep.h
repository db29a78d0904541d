// The main mode of hrxdb-sweep: times each kernel schedule on each workload and device, and picks the
// fastest.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "bench/args.h"
#include "bench/trial_maker.h"
#include "cli/tool.h"
#include "io/output_file.h"
#include "sweep/grid.h"
#include "sweep/plot.h"

namespace hrxdb::sweep {

struct SweepArgs : bench::TrialArgs {
  explicit SweepArgs(cli::Tool& tool);

  Grid grid;
  std::string index_path;
  std::vector<std::uint64_t> probes;
  std::vector<std::uint64_t> reranks;
  bool save = false;
  std::string plot_path;
};

// Empty without --plot.
std::optional<OutputFile> open_plot(SweepArgs& args);
// Describes a trial in a few words, for a title.
std::string describe(const bench::Trial& trial);

// A contest compares all the schedules that are tried for one workload, device and sketch.
class Sweep {
 public:
  // Opens the files that the arguments name, so that a problem with them is reported before the timing
  // starts.
  Sweep(cli::Tool& tool, SweepArgs& args);

  // Prints each contest's lines, and saves its winner, as soon as it is over.
  void run();

 private:
  void run_workload(const bench::Workload& workload);
  Searcher& new_searcher(const Corpus& corpus, const DeviceOptions& device);
  std::vector<std::string> entrants(const bench::Trial& trial, backend::Engine& engine, DeviceOptions device);
  void save(const bench::Trial& trial, bench::Measurement& winner);
  void add_to_plot(const bench::Trial& trial, std::span<const bench::Measurement> contest, bool new_panel);

  cli::Tool& tool_;
  const SweepArgs& args_;
  std::vector<bench::Workload> workloads_;
  std::vector<DeviceOptions> devices_;
  std::optional<std::filesystem::path> profile_folder_;  // With --save.
  std::optional<OutputFile> plot_;
  Parallel parallel_;
  bench::TrialMaker trials_;
  std::map<std::string, Searcher> latest_searchers_;  // By the name that the user gave the device.
  std::vector<Panel> panels_;
};

}  // namespace hrxdb::sweep
