// The kernels of lists.hip, which take the place of a search's rounds when an IVF index says where to look.
//
//   make_tables   gives each query its products with the codewords (contract/product_code.h);
//   scan_lists    keeps the best rows of each part of a query's lists;
//   join_parts    keeps the best of all parts.
//
// The kernels of layout.h then rescore and sort them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/contract/product_code.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

inline constexpr std::uint32_t kListThreads = 256;
inline constexpr std::uint32_t kListRowsPerLane = 4;

// The device's copy of backend::InvertedLists.
struct Lists {
  const std::uint32_t* rows = nullptr;
  std::uint32_t code_bytes = 0;
  const float* codebook = nullptr;
  const std::uint8_t* codes = nullptr;
  const float* terms = nullptr;
};

struct ListSearch {
  Search search;  // Its `encoded` is unused. Its lists of candidates and of hits have parts * depth slots.
  Lists lists;
  Bitmap excluded;
  bool rescores = false;  // Whether the scan's rows become candidates, rather than hits.

  std::uint32_t probes_each = 0;
  kernels::Probe* probes = nullptr;
  kernels::TableScale* scales = nullptr;
  std::int16_t* tables = nullptr;

  std::uint32_t depth = 0;  // The rows that a scan keeps.
  std::uint32_t parts = 0;  // The blocks that share a query.
  Key* keys = nullptr;      // slots() for each block.

  // A block trims its keys when it has more than this, so that a step always fits.
  [[nodiscard]] HRXDB_SHARED std::uint32_t most_keys() const { return depth + (depth > 512 ? depth : 512); }
  [[nodiscard]] HRXDB_SHARED std::size_t slots() const {
    return most_keys() + kListThreads * kListRowsPerLane;
  }
  [[nodiscard]] HRXDB_SHARED std::size_t table_entries() const {
    return std::size_t{lists.code_bytes} * kernels::kCodewords;
  }
};

void make_tables(Queue queue, const ListSearch& job);
void scan_lists(Queue queue, const ListSearch& job);
void join_parts(Queue queue, const ListSearch& job);

}  // namespace hrxdb::gpu
