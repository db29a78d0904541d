#include "backend/gpu/tuning.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/errors.h"
#include "base/schedule.h"

namespace hrxdb::gpu {
namespace {

// In the order of the enumerators.
constexpr std::array<std::string_view, 5> kScanNames{"auto", "rows", "plain", "mma", "wgmma"};

Scan parse_scan(const std::string& name) {
  const auto* found = std::ranges::find(kScanNames, name);
  if (found == kScanNames.end()) {
    throw usage_error(
        fmt::format("schedule has scan={}, but the scans are {}", name, fmt::join(kScanNames, ", ")));
  }
  return static_cast<Scan>(found - kScanNames.begin());
}

}  // namespace

std::string_view name_of(Scan scan) { return kScanNames.at(static_cast<std::size_t>(scan)); }

ScanFunction scan_function(Scan scan) {
  switch (scan) {
    case Scan::kPlainTiles: return scan_plain_tiles;
    case Scan::kMatrixTiles: return scan_matrix_tiles;
    case Scan::kPipelined: return scan_pipelined;
    default: return scan_rows;
  }
}

Scan best_batch_scan() {
  return has_pipelined_scan() ? Scan::kPipelined : has_matrix_tile() ? Scan::kMatrixTiles : Scan::kPlainTiles;
}

std::vector<std::string> schedules_to_try(std::size_t query_count, Scan best) {
  std::vector<std::string> schedules;
  if (query_count <= kFewQueries) {
    for (const int threads : {64, 128, 256, 512}) {
      for (const int lanes : {4, 8, 16, 32})
        schedules.push_back(fmt::format("threads={},lanes={}", threads, lanes));
    }
  }
  for (const Scan scan : {Scan::kPlainTiles, Scan::kMatrixTiles, Scan::kPipelined}) {
    const std::size_t smallest = scan == Scan::kPipelined ? 64 : 32;
    for (std::size_t group = smallest; scan <= best && group <= 4 * smallest; group *= 2) {
      schedules.push_back(fmt::format("scan={},group={}", name_of(scan), group));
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
