// The table of GPU scans. A scan estimates the scores of many rows; each entry is another way of doing so.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/gpu/assign.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

struct Scan {
  std::string_view name;  // As a schedule and the statistics have it.
  bool (*is_present)();   // On the current device, in this build.
  Launched (*search)(Queue, const Search&, Round, ScanShape);
  void (*assign)(Queue, const Assign&);  // For k-means. Null if the scan is not a matrix product.
  // It has a kernel for each power of two between these: the queries that one block takes.
  std::uint32_t smallest_group;
  std::uint32_t largest_group;
  bool reads_4_bits = false;
  bool uses_matrix_cores = false;

  [[nodiscard]] bool is_tiled() const { return assign != nullptr; }
};

// From the slowest for a batch to the quickest. The first is the quickest for up to kFewQueries.
std::span<const Scan> all_scans();

// Those that the current device has, in the same order. Every device has the first two.
std::vector<const Scan*> present_scans();

}  // namespace hrxdb::gpu
