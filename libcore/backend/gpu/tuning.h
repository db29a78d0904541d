// The GPU back end's schedule: choices that change its speed and never its results.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

enum class Scan : std::uint8_t { kAuto, kRows, kPlainTiles, kMatrixTiles, kPipelined };

std::string_view name_of(Scan scan);

using ScanFunction = Launched (*)(Queue, const Search&, Round, ScanShape);
ScanFunction scan_function(Scan scan);

// The quickest scan for batches that the current device has.
Scan best_batch_scan();

// The schedules worth trying for a batch of this size, on a device whose best scan for batches is `best`.
std::vector<std::string> schedules_to_try(std::size_t query_count, Scan best);

// 0 leaves a number to the planner.
struct Tuning {
  // Reads DeviceOptions::schedule, in which each member has its own name.
  static Tuning parse(std::string_view schedule);

  Scan scan = Scan::kAuto;
  ScanShape shape;
  bool in_place = false;              // Read the host's rows across the bus, as if its memory were shared.
  std::uint32_t growth = 0;           // How many times more rows each round has seen than the last.
  std::uint32_t first_rows = 0;       // The most rows in the first round.
  std::uint32_t candidate_slots = 0;  // For each query.
  std::uint32_t chunk_rows = 0;  // Rows in each copy of the upload, and the least that are scanned at once.
};

}  // namespace hrxdb::gpu
