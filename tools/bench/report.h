// Prints a measurement as one line of JSON, in the form that hrxdb-bench(1) describes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "bench/check.h"
#include "bench/saved_data.h"
#include "bench/timing.h"
#include "bench/trial.h"
#include "bench/workload.h"
#include "cli/tool.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

struct Measurement {
  std::string corpus_name;
  std::string like_name;
  std::uint64_t clusters = 0;
  RowArrangement arrangement;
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
// Like publish(), for a top-k workload.
void publish_top_k(cli::Tool& tool, const Workload& workload, const Measurement& measurement);
// Like publish(), for an array primitive.
void publish_primitive(cli::Tool& tool, const Workload& workload, const Measurement& measurement,
                       std::uint64_t wrong_values);

}  // namespace hrxdb::bench
