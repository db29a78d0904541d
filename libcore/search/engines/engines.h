// Engines that wrap or combine other engines. Each returns the same answers as one engine that holds all the
// rows. They nest like this:
//
//   decoding                         the rows of Parquet and Arrow files; see decoding.h
//     in_replicas, in_shards         several devices
//       within_budget                one device
//         compacting                 a copy of the few rows that a filter leaves
//           the back end's engine    if the rows fit
//           in_windows               if they do not
//           rescoring                if only their sketch fits
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "backend/engine.h"
#include "backend/forwarding_engine.h"
#include "search/device.h"

namespace hrxdb::engines {

using backend::ForwardingEngine;
using EnginePtr = std::unique_ptr<backend::Engine>;

// How much of a device's memory an engine may take, and what its rows need of that.
struct Budget {
  // Uses the budget in `options`, or else the free memory divided among `sharers`. Throws if that is too
  // small even to search in windows.
  Budget(const backend::Source& source, const Device& device, const DeviceOptions& options,
         std::uint64_t sharers = 1);

  // Whether this many rows, or their sketch, fit and leave room for a useful workspace.
  [[nodiscard]] bool holds(std::uint64_t rows) const;
  [[nodiscard]] bool holds_sketch(std::uint64_t rows, backend::Encoding sketch) const;
  // When searching in windows, each of the two loaded windows gets a quarter of the budget, the workspace a
  // third quarter, and batches of queries and filters the last.
  [[nodiscard]] std::uint64_t quarter() const { return bytes / 4; }

  backend::Footprint footprint;
  std::uint64_t bytes = 0;  // For the rows and the workspace.
  // For a copy of the few rows that a filter leaves. 0 if only free memory limits it.
  std::uint64_t copy_bytes = 0;
};

// Consecutive rows of a corpus with an engine of their own, which numbers them from 0.
class Shard {
 public:
  Shard(RowRange rows, EnginePtr engine) : rows_{rows}, engine_{std::move(engine)} {}

  [[nodiscard]] RowRange rows() const { return rows_; }
  [[nodiscard]] backend::Engine& engine() const { return *engine_; }

  // Translates a batch's range, exclusions and k to this shard's row numbers.
  backend::Batch localise(backend::Batch batch);

 private:
  RowRange rows_;
  EnginePtr engine_;
  // The last set of excluded rows, and this shard's slice of it. Engines cache their work on a set by its
  // address, so the slice is reused until the set changes.
  RowSet excluded_;
  RowSet local_excluded_;
};

struct Replica {
  EnginePtr engine;
  double speed;  // An initial estimate. Only the ratios between replicas matter.
};

// Splits each batch of queries among replicas, which each hold all the rows, in proportion to their speed.
EnginePtr in_replicas(const backend::Source& source, std::vector<Replica> replicas);

// Searches the shards in parallel and merges their hits. Rows that are in no shard are never hits.
EnginePtr in_shards(const backend::Source& source, std::vector<Shard> shards, const DeviceOptions& options);

// Wraps an engine that holds only `rows` of the source and numbers them from 0, so that callers can use the
// source's row numbers.
EnginePtr at_rows(const backend::Source& source, RowRange rows, EnginePtr engine,
                  const DeviceOptions& options);

// Loads the rows whole, as a sketch or in windows, whichever is best within the budget. Falls back to a
// smaller form whenever an allocation fails.
EnginePtr within_budget(const backend::Source& source, const Device& device, const Budget& budget,
                        const DeviceOptions& options);

// Streams the rows through the device in windows: one is searched while the next loads. The budget in
// `options` covers only the workspace.
EnginePtr in_windows(const backend::Source& source, const Device& device, std::uint64_t window_rows,
                     const DeviceOptions& options);

// Finds candidates in a sketch on a GPU, and scores them exactly on the host.
EnginePtr rescoring(const backend::Source& source, std::unique_ptr<backend::Nominator> nominator,
                    backend::Encoding sketch, const DeviceOptions& options);

// Wraps an engine for a copy of these rows, which are in ascending order. No other row is ever a hit, and it
// counts no bad or zero rows.
EnginePtr of_subset(const backend::Source& source, std::vector<std::uint64_t> rows, EnginePtr copy,
                    unsigned threads);

// Searches a copy of the eligible rows instead of `whole`, once that saves more time than copying takes. The
// budget in `options` is for the copy.
EnginePtr compacting(const backend::Source& source, EnginePtr whole, const Device& device,
                     const DeviceOptions& options);

// A CPU engine that reads the rows in place and builds no sketch. It suits scoring a few scattered rows.
inline EnginePtr host_engine(const backend::Source& source, unsigned threads) {
  const DeviceOptions options{.threads = threads, .sketch = Sketch::kNone};
  return Device::cpu(threads).load(source, options)->make_engine(options);
}

// Adds the figures of a part to those of the whole.
inline void add_stats(SearchStats& total, const SearchStats& part) {
  if (!part.kernel.empty()) total.kernel = part.kernel;
  total.rows_rescored += part.rows_rescored;
  for (const auto& [phase, seconds] : part.seconds) total.seconds[phase] += seconds;
  for (const auto& [purpose, bytes] : part.bytes) total.bytes[purpose] += bytes;
}

// The same for parts that come one after another, so that their bytes do not add up.
inline void add_peak_stats(SearchStats& total, SearchStats part) {
  for (const auto& [purpose, bytes] : std::exchange(part.bytes, {}))
    total.bytes[purpose] = std::max(total.bytes[purpose], bytes);
  add_stats(total, part);
}

inline SearchStats stats_of(const backend::Engine& engine) {
  SearchStats stats;
  engine.report(stats);
  return stats;
}

}  // namespace hrxdb::engines
