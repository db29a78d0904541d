// What the engines of this folder build with.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/delegate.h"
#include "search/device.h"

namespace hrxdb::engines {

using backend::Delegate;

// For scattered rows: the CPU reads them where they lie, and loads nothing.
inline std::unique_ptr<backend::Engine> host_engine(const backend::Source& source, unsigned threads) {
  const DeviceOptions options{.threads = threads, .sketch = Sketch::kNone};
  return Device::cpu(threads).load(source, options)->make_engine(options);
}

// The base of engines that scan in a way of their own, and leave scattered rows to the host.
class HostBacked : public Delegate {
 public:
  HostBacked(const backend::Source& source, unsigned threads) : Delegate{host_engine(source, threads)} {}

  // The host's would not suit the device that scans.
  [[nodiscard]] std::vector<std::string> schedules(std::size_t /*query_count*/) const override { return {}; }
};

// Adds the figures of a part to those of the whole.
inline void add_stats(SearchStats& total, const SearchStats& part) {
  if (!part.kernel.empty()) total.kernel = part.kernel;
  total.rows_rescored += part.rows_rescored;
  for (const auto& [phase, seconds] : part.seconds) total.seconds[phase] += seconds;
  for (const auto& [purpose, bytes] : part.bytes) total.bytes[purpose] += bytes;
}

inline SearchStats stats_of(const backend::Engine& engine) {
  SearchStats stats;
  engine.report(stats);
  return stats;
}

}  // namespace hrxdb::engines
