#include "index/binary/code_scanner.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/thread_pool.h"
#include "search/engines/engines.h"

namespace hrxdb::index::binary {
namespace {

// As hrxdb-batch `stats` shows them on an H100 and its host, for 2M codes of 48 bytes at the default re-rank.
// A byte of code counts once for each query that it is compared with.
constexpr double kThreadBytesPerSecond = 16e9;
constexpr double kGpuBytesPerSecond = 22e12;
constexpr double kGpuSearchSeconds = 100e-6;  // However few the rows.
constexpr double kGpuStartSeconds = 0.4;

}  // namespace

CodeScanner::CodeScanner(backend::Source codes, DeviceOptions options, std::string gpu_name)
    : codes_{std::move(codes)},
      options_{std::move(options)},
      gpu_name_{std::move(gpu_name)},
      may_start_gpu_{options_.device == "auto"} {
  options_.expected_metric = Metric::kHamming;
  first_ = place_on(may_start_gpu_ ? "cpu" : options_.device);
  if (options_.expected_queries > 1 && saving_seconds(options_.expected_queries) > kGpuStartSeconds) {
    try_gpu();
  }
}

// A job of unknown length starts a GPU once that would have saved the time that starting takes.
backend::Engine& CodeScanner::engine_for(std::size_t query_count) {
  const double saving = query_count > 1 ? saving_seconds(query_count) : 0;
  missed_seconds_ += std::max(saving, 0.0);
  if (missed_seconds_ > kGpuStartSeconds) try_gpu();
  last_ = gpu_.engine && saving > 0 ? &gpu_ : &first_;
  return *last_->engine;
}

std::size_t CodeScanner::preferred_batch() const {
  return (gpu_.engine ? gpu_ : first_).engine->preferred_batch();
}

void CodeScanner::report(SearchStats& stats) const {
  last_->engine->report(stats);
  stats.device = last_->device;
}

Placement CodeScanner::place_on(const std::string& names) const {
  const std::vector<Device> devices = find_devices(names, options_.threads);
  Placement placement;
  std::vector<engines::Replica> replicas;
  for (const Device& device : devices) {
    const auto sharers = static_cast<std::uint64_t>(std::ranges::count(devices, device.name, &Device::name));
    replicas.push_back({engines::within_budget(codes_, device, {codes_, device, options_, sharers}, options_),
                        device.speed.products_per_second});
    placement.device += (placement.device.empty() ? "" : ",") + device.name;
  }
  placement.engine = replicas.size() == 1 ? std::move(replicas[0].engine)
                                          : engines::in_replicas(codes_, std::move(replicas));
  return placement;
}

double CodeScanner::saving_seconds(std::uint64_t query_count) const {
  const double bytes = static_cast<double>(codes_.rows) * codes_.dims * static_cast<double>(query_count);
  const double threads = threads_for(options_.threads);
  return bytes / (threads * kThreadBytesPerSecond) - bytes / kGpuBytesPerSecond - kGpuSearchSeconds;
}

void CodeScanner::try_gpu() {
  if (!std::exchange(may_start_gpu_, false)) return;
  try {
    gpu_ = place_on(gpu_name_);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kData) throw;
  }
}

}  // namespace hrxdb::index::binary
