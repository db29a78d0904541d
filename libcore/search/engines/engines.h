// Engines made of other engines. Each gives the answers that a single one with all the rows would.
//
//   in_replicas, in_shards         several devices
//     within_budget                one device
//       compacting                 a copy of the few rows that a filter leaves
//         the back end's engine    if the rows fit
//         in_windows               if they do not
//         rescoring                if only their sketch does
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "backend/engine.h"
#include "backend/nominator.h"
#include "search/device.h"
#include "search/engines/budget.h"
#include "search/engines/shard.h"

namespace hrxdb::engines {

using EnginePtr = std::unique_ptr<backend::Engine>;

struct Replica {
  EnginePtr engine;
  double speed;  // A first guess, in any unit that all share.
};

// Each holds all the rows, and takes a share of the queries that suits its speed.
EnginePtr in_replicas(const backend::Source& source, std::vector<Replica> replicas);

// The shards work at once. Rows that are in none are never hits.
EnginePtr in_shards(const backend::Source& source, std::vector<Shard> shards, const DeviceOptions& options);

// Picks among the forms below, and takes a smaller one whenever an allocation fails.
EnginePtr within_budget(const backend::Source& source, const Device& device, const Budget& budget,
                        const DeviceOptions& options);

// Two windows are loaded at a time: one is searched while the next arrives. The options' budget is for the
// workspace alone.
EnginePtr in_windows(const backend::Source& source, const Device& device, std::uint64_t window_rows,
                     const DeviceOptions& options);

// The host scores the rows that a sketch of so many bits nominates.
EnginePtr rescoring(const backend::Source& source, std::unique_ptr<backend::Nominator> nominator,
                    unsigned bits, const DeviceOptions& options);

// Searches a copy of the eligible rows rather than `whole`, once making it pays. The budget is the copy's.
EnginePtr compacting(const backend::Source& source, EnginePtr whole, const Device& device,
                     const DeviceOptions& options);

}  // namespace hrxdb::engines
