// The k-means kernels that find each row's nearest centroid: a search with k = 1, whose queries are the rows.
//
//   scan     multiplies rows by centroids as for a search, and keeps each row's two highest bounds
//            (contract/bound.h) in each band of centroids;
//   pick     scores the highest of all exactly, which gives the floor, and then whatever else reaches it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

inline constexpr std::uint32_t kBandCentroids = 64;

// A row's two highest bounds in one band. The low bits of each hold its centroid's place in the band.
struct alignas(8) Leaders {
  float first;
  float second;
};

// A row need not be scaled to kScaledNorm as a query is, so its products are corrected: dot * factor + lift.
struct alignas(16) PointCoeffs {
  float factor = 0;
  float lift = 0;
  float weight = 0;
};

// One pass. The arrays for rows start at its first, and have room for whole tiles.
struct Assign {
  Rows rows;
  EncodedRows encoded;
  RowRun range;  // Starts on a tile.
  Metric metric = Metric::kL2Squared;

  // The centroids take the place of a scan's queries, hence the names query_codes and query_count.
  Rows centroids;  // As FP32 and as scaled FP16 copies, padded like a batch of queries.
  std::byte* query_codes = nullptr;
  std::uint32_t query_count = 0;
  BoundCoeffs* centroid_coeffs = nullptr;

  PointCoeffs* points = nullptr;
  std::uint32_t bands = 0;  // For each row, with the padding.
  Leaders* leaders = nullptr;
  // Masks the bits of a bound that Leaders keeps. As a compile-time constant, combining it with the place
  // would cost a second instruction.
  std::uint32_t bound_bits = ~(kBandCentroids - 1);
  std::uint32_t* labels = nullptr;       // With `sums`, it first holds the labels behind those sums.
  const std::uint32_t* order = nullptr;  // The order in which pick takes the rows. Null for row order.
  float* scores = nullptr;
  unsigned long long* sums = nullptr;   // Null for none. In two's complement, as atomics take no sign.
  unsigned long long* moved = nullptr;  // With `sums`, counts the rows that change them.
  double scale = 0;

  [[nodiscard]] Round round() const {
    return {.first = range.begin / kTileRows, .tiles = kernels::ceil_div(range.end - range.begin, kTileRows)};
  }
};

// assign.hip
void prepare_centroids(Queue queue, const Assign& job, bool rows_are_rounded, DeviceRowStats* row_stats);
void prepare_points(Queue queue, const Assign& job);
void pick_centroids(Queue queue, const Assign& job);

// Each is defined in the same file as the scan of that name.
void assign_plain_tiles(Queue queue, const Assign& job);
void assign_matrix_tiles(Queue queue, const Assign& job);
void assign_pipelined(Queue queue, const Assign& job);

}  // namespace hrxdb::gpu
