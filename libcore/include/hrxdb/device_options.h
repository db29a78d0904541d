// Where a search runs, and what it reports of its work.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "hrxdb/error.h"
#include "hrxdb/types.h"

namespace hrxdb {

// Which compact codes of the rows a scan reads. kAuto picks for each search, and builds codes that the
// corpus lacks once the job is long enough to repay that.
enum class Sketch : std::uint8_t { kAuto, kNone, k4Bits, k8Bits };

// Where and with what a searcher works. Nothing here changes a result.
struct DeviceOptions {
  // auto, cpu, gpu, cuda[:N] or hip[:N], or several with commas between. A named one never falls back.
  std::string device = "auto";
  unsigned threads = 0;  // 0: as many as the process may use.
  // The budget on each device. A larger corpus passes through in windows. 0: chosen from what is free.
  std::uint64_t memory_bytes = 0;
  // About how many queries will come; `auto` takes a GPU only for a job that repays starting it.
  std::uint64_t expected_queries = 0;
  // A GPU holds 8-bit rows in one form for kHamming and in another for the rest. It starts loading the form
  // for this metric at once, and the other only if a search needs it.
  Metric expected_metric = Metric::kCosine;
  Sketch sketch = Sketch::kAuto;
  // Overrides of the back end's kernel schedule, as "name=value,...". For tests and tuning.
  std::string schedule;
  WarningHandler warn;  // If empty, the corpus's is used.
};

// Totals since the searcher was made.
struct SearchStats {
  std::string device;
  std::string kernel;  // The scan that the last search used.
  std::uint64_t queries = 0;
  std::uint64_t rows_rescored = 0;
  std::map<std::string, double> seconds;       // By phase.
  std::map<std::string, std::uint64_t> bytes;  // By purpose.
  // These two are set only by jobs.
  std::string schedule;
  std::string profile;  // The file that the schedule came from, if any.
};

}  // namespace hrxdb
