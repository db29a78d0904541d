// Chooses the device that scans the sign codes of a binary index. Under device `auto`, that is the CPU for
// single queries and small batches, and a GPU for the rest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "backend/break_even.h"
#include "base/thread_pool.h"
#include "search/placement.h"

namespace hrxdb::index::binary {

// Measured with hrxdb-batch `stats` on an H100 and its host, for 2M codes of 48 bytes at the default
// `rerank`. A byte of code counts once for each query that it is compared with.
inline constexpr double kThreadBytesPerSecond = 16e9;
inline constexpr double kGpuBytesPerSecond = 22e12;
inline constexpr double kGpuSearchSeconds = 100e-6;  // The fixed cost of one search.
inline constexpr double kGpuStartSeconds = 0.4;

class CodeScanner {
 public:
  // `gpu_name` is the GPU that device `auto` may start.
  CodeScanner(backend::Source codes, DeviceOptions options, std::string gpu_name = "gpu")
      : codes_{std::move(codes)},
        options_{std::move(options)},
        gpu_name_{std::move(gpu_name)},
        may_start_gpu_{options_.device == "auto"} {
    options_.expected_metric = Metric::kHamming;
    first_ = place_on(may_start_gpu_ ? "cpu" : options_.device, codes_, {}, options_);
    if (options_.expected_queries > 1 && saving_seconds(options_.expected_queries) > kGpuStartSeconds) {
      try_gpu();
    }
  }

  // Returns the engine for a batch of this size. A job of unknown length starts a GPU once the time lost
  // without one exceeds the time that starting it takes.
  backend::Engine& engine_for(std::size_t query_count) {
    const double saving = query_count > 1 ? saving_seconds(query_count) : 0;
    if (starting_.pays(std::max(saving, 0.0), kGpuStartSeconds)) try_gpu();
    last_ = gpu_.engine && saving > 0 ? &gpu_ : &first_;
    return *last_->engine;
  }

  [[nodiscard]] std::size_t preferred_batch() const {
    return (gpu_.engine ? gpu_ : first_).engine->preferred_batch();
  }

  // Reports the engine that was used last.
  void report(SearchStats& stats) const {
    last_->engine->report(stats);
    stats.device = last_->device;
  }

 private:
  [[nodiscard]] double saving_seconds(std::uint64_t query_count) const {
    const double bytes = static_cast<double>(codes_.rows) * codes_.dims * static_cast<double>(query_count);
    const double threads = threads_for(options_.threads);
    return bytes / (threads * kThreadBytesPerSecond) - bytes / kGpuBytesPerSecond - kGpuSearchSeconds;
  }

  void try_gpu() {
    if (!std::exchange(may_start_gpu_, false)) return;
    gpu_ = with_cpu_fallback(options_, true, [&](const std::string& names) {
      return names == "cpu" ? Placement{} : place_on(gpu_name_, codes_, {}, options_);
    });
  }

  const backend::Source codes_;
  DeviceOptions options_;
  const std::string gpu_name_;
  Placement first_;  // The device that the user named or, under `auto`, the CPU.
  Placement gpu_;
  bool may_start_gpu_;
  backend::BreakEven starting_;
  const Placement* last_ = &first_;
};

}  // namespace hrxdb::index::binary
