// A measurement as one line of JSON, in the shape that hrxdb-bench(1) describes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "bench/hostile.h"
#include "bench/rounding.h"
#include "bench/saved_data.h"
#include "bench/timing.h"
#include "bench/trial.h"
#include "cli/tool.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

struct Measurement {
  std::string corpus_name;
  std::string like_name;
  std::uint64_t clusters = 0;
  Hostility hostility;
  std::uint64_t seed = 0;
  DeviceOptions device;
  std::string profile;  // The file that the schedule came from, or empty.
  Timings timings;
  std::optional<RoundingEffect> rounding;
  std::optional<SavedFiles> saved;
  std::optional<bool> best;  // In a sweep: whether this schedule won.
};

std::string report(const Trial& trial, const Measurement& measurement);

// Prints the report. If a check failed, also says so on stderr and makes the tool's exit status 1.
void publish(cli::Tool& tool, const Trial& trial, const Measurement& measurement);
// The same for a workload whose scores are given.
void publish_top_k(cli::Tool& tool, const Workload& workload, const Measurement& measurement);
// The same for a column primitive.
void publish_primitive(cli::Tool& tool, const Workload& workload, const Measurement& measurement,
                       std::uint64_t wrong_values);

}  // namespace hrxdb::bench
