// How much of a device's memory an engine may take, and what its rows need.
#pragma once

#include <cstdint>

#include "backend/backend.h"
#include "search/device.h"

namespace hrxdb::engines {

struct Budget {
  // The options' budget, or else a share of what is free. One that no window fits in is a usage error.
  Budget(const backend::Source& source, const Device& device, const DeviceOptions& options,
         std::uint64_t sharers = 1);

  // Whether so many rows fit, or their sketch does, and leave room for a useful workspace.
  [[nodiscard]] bool holds(std::uint64_t rows) const;
  [[nodiscard]] bool holds_sketch(std::uint64_t rows, unsigned bits) const;
  // In windows, a quarter goes to each of the two that are loaded, a quarter to the workspace, and the rest
  // to batches of queries and to filters.
  [[nodiscard]] std::uint64_t quarter() const { return bytes / 4; }

  backend::Footprint footprint;
  std::uint64_t bytes = 0;       // For the rows and the workspace.
  std::uint64_t copy_bytes = 0;  // For a copy of the few rows that a filter leaves. 0 to go by what is free.
};

}  // namespace hrxdb::engines
