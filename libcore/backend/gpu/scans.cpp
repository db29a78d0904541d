#include "backend/gpu/scans.h"

namespace hrxdb::gpu {
namespace {

bool always() { return true; }

constexpr Scan kScans[] = {{.name = "rows",
                            .is_present = always,
                            .search = scan_rows,
                            .assign = nullptr,
                            .smallest_group = 1,
                            .largest_group = kFewQueries,
                            .reads_4_bits = true},
                           {.name = "plain",
                            .is_present = always,
                            .search = scan_plain_tiles,
                            .assign = assign_plain_tiles,
                            .smallest_group = 32,
                            .largest_group = 128},
                           {.name = "mma",
                            .is_present = has_matrix_tile,
                            .search = scan_matrix_tiles,
                            .assign = assign_matrix_tiles,
                            .smallest_group = 32,
                            .largest_group = 128,
                            .uses_matrix_cores = true},
                           {.name = "wgmma",
                            .is_present = has_pipelined_scan,
                            .search = scan_pipelined,
                            .assign = assign_pipelined,
                            .smallest_group = 64,
                            .largest_group = kQueryGroup,
                            .uses_matrix_cores = true}};

}  // namespace

std::span<const Scan> all_scans() { return kScans; }

std::vector<const Scan*> present_scans() {
  std::vector<const Scan*> present;
  for (const Scan& scan : kScans) {
    if (scan.is_present()) present.push_back(&scan);
  }
  return present;
}

}  // namespace hrxdb::gpu
