#include "backend/gpu/tuning.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/errors.h"
#include "base/schedule.h"

namespace hrxdb::gpu {
namespace {

const Scan* parse_scan(const std::string& name) {
  if (name == "auto") return nullptr;
  std::string names = "auto";
  for (const Scan& scan : all_scans()) {
    if (scan.name == name) return &scan;
    names += fmt::format(", {}", scan.name);
  }
  throw usage_error(fmt::format("schedule has scan={}, but the scans are {}", name, names));
}

}  // namespace

std::vector<std::string> schedules_to_try(std::size_t query_count, std::span<const Scan* const> scans) {
  std::vector<std::string> schedules;
  if (query_count <= kFewQueries) {
    for (const int threads : {64, 128, 256, 512}) {
      for (const int lanes : {4, 8, 16, 32})
        schedules.push_back(fmt::format("threads={},lanes={}", threads, lanes));
    }
  }
  for (const Scan* scan : scans) {
    for (std::size_t group = scan->smallest_group; scan->is_tiled() && group <= scan->largest_group;
         group *= 2) {
      schedules.push_back(fmt::format("scan={},group={}", scan->name, group));
      if (group >= query_count) break;
    }
  }
  for (const int growth : {3, 8, 24, 64}) schedules.push_back(fmt::format("growth={}", growth));
  return schedules;
}

Tuning Tuning::parse(std::string_view schedule) {
  const Schedule values{schedule,
                        {"scan", "threads", "lanes", "group", "growth", "first_rows", "candidate_slots",
                         "chunk_rows", "in_place"}};
  const auto number = [&](const char* name) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(values.number(name, 0), 1U << 30));
  };
  const ScanShape shape{number("threads"), number("lanes"), number("group")};
  if (shape.threads % 64 != 0 || shape.threads > kMaxScanThreads) {
    throw usage_error(fmt::format("schedule has threads={}, but a multiple of 64 up to {} is expected",
                                  shape.threads, kMaxScanThreads));
  }
  if (shape.lanes != 0 && (!std::has_single_bit(shape.lanes) || shape.lanes < 4 || shape.lanes > 32)) {
    throw usage_error(fmt::format("schedule has lanes={}, but 4, 8, 16 or 32 is expected", shape.lanes));
  }
  return {.scan = parse_scan(values.word("scan", "auto")),
          .shape = shape,
          .in_place = number("in_place") != 0,
          .growth = number("growth"),
          .first_rows = number("first_rows"),
          .candidate_slots = number("candidate_slots"),
          .chunk_rows = number("chunk_rows")};
}

}  // namespace hrxdb::gpu
