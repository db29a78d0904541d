// The command line of hrxdb-bench, most of which hrxdb-sweep shares.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/workload.h"
#include "cli/corpus_args.h"
#include "cli/device_args.h"
#include "cli/tool.h"

namespace hrxdb::bench {

// Keeps the product of a batch, the samples and the checked queries within 64 bits.
inline constexpr std::uint64_t kMaxSamples = 100'000;
inline constexpr std::uint64_t kMaxBatch = 1'000'000'000;

// The options that shape a workload.
class WorkloadArgs {
 public:
  explicit WorkloadArgs(cli::Tool& tool);

  // Returns the workloads that --workload names, or the default one, with the other options applied as
  // overrides. `corpus` supplies --dims, and says whether the rows come from files.
  [[nodiscard]] std::vector<Workload> resolve(const cli::CorpusArgs& corpus) const;

 private:
  template <class Field>
  const cli::Option& add_override(cli::Tool& tool, std::string_view spelling, Field Workload::* field,
                                  cli::Value value, std::string help);

  std::string names_;
  Workload given_;
  std::vector<std::function<void(Workload&)>> overrides_;
  const cli::Option* generate_ = nullptr;
};

// What to time, on what, and how to check it.
struct TrialArgs {
  explicit TrialArgs(cli::Tool& tool);

  // The input files that the options name.
  [[nodiscard]] JobFiles files();

  WorkloadArgs workloads;
  std::string like_path;
  std::uint64_t clusters = 0;
  RowArrangement arrangement;
  std::string queries_path;
  std::uint64_t seed = 1;
  std::uint64_t checked_queries = 16;
  std::vector<std::string> schedules;
  cli::CorpusArgs corpus;
  DeviceOptions device;
};

struct Args : TrialArgs {
  explicit Args(cli::Tool& tool);

  std::uint64_t one_by_one = 32;
  std::string data_folder;
};

// For workloads that are not searches. Throws if an option was given that is neither in `options` nor common
// to all workloads.
// `options` has names with spaces between them, such as "--batch -k".
void allow_only(const cli::Tool& tool, const Workload& workload, const std::string& options);

}  // namespace hrxdb::bench
