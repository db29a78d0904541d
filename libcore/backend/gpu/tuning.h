// The GPU back end's schedule: choices that change its speed and never its results.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/gpu/scans.h"

namespace hrxdb::gpu {

// The schedules worth trying for a batch of this size, on a device with these scans.
std::vector<std::string> schedules_to_try(std::size_t query_count, std::span<const Scan* const> scans);

// 0 leaves a number to the planner.
struct Tuning {
  // Reads DeviceOptions::schedule, in which each member has its own name.
  static Tuning parse(std::string_view schedule);

  const Scan* scan = nullptr;  // Null to choose.
  ScanShape shape;
  bool in_place = false;              // Read the host's rows where they lie, in place of an upload.
  std::uint32_t growth = 0;           // How many times more rows each round has seen than the last.
  std::uint32_t first_rows = 0;       // The most rows in the first round.
  std::uint32_t candidate_slots = 0;  // For each query.
  std::uint32_t chunk_rows = 0;  // Rows in each copy of the upload, and the least that are scanned at once.
};

}  // namespace hrxdb::gpu
