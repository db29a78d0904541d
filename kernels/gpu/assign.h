// The nearest centroid of each resident row: a search with k = 1 in which the rows play the queries.
//
//   scan     multiplies rows by centroids as for a search, and keeps each row's two highest bounds
//            (contract/bound.h) in each band of centroids;
//   settle   scores the highest of all exactly, which gives the floor, and then whatever else reaches it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

inline constexpr std::uint32_t kBandCentroids = 64;

// Each bound has the centroid's place in the band for its last bits.
struct alignas(8) Leaders {
  float first;
  float second;
};

// A row is not scaled as a query's image is, so its products are: dot * factor + lift.
struct alignas(16) PointTerms {
  float factor = 0;
  float lift = 0;
  float weight = 0;
};

// One pass. The arrays for rows start at its first, and have room for whole tiles.
struct Assign {
  Rows rows;
  Image image;
  RowRun range;  // Starts on a tile.
  Metric metric = Metric::kL2Squared;

  // Scans know the centroids by the place that they take in the product.
  Rows centroids;  // FP32 and images, padded like a batch of queries.
  std::byte* query_images = nullptr;
  std::uint32_t query_count = 0;
  RowTerms* centroid_terms = nullptr;

  PointTerms* points = nullptr;
  std::uint32_t bands = 0;  // For each row, with the padding.
  Leaders* leaders = nullptr;
  // What a leader keeps of its bound. As a constant beside the place it would cost a second instruction.
  std::uint32_t bound_bits = ~(kBandCentroids - 1);
  std::uint32_t* labels = nullptr;       // With `sums`, they come in as those that the sums are of.
  const std::uint32_t* order = nullptr;  // In which settle takes the rows. Null for their own.
  float* scores = nullptr;
  unsigned long long* sums = nullptr;   // Null for none. In two's complement, as atomics take no sign.
  unsigned long long* moved = nullptr;  // With `sums`, counts the rows that change them.
  double scale = 0;

  [[nodiscard]] Round round() const {
    return {.first = range.begin / kTileRows, .tiles = kernels::ceil_div(range.end - range.begin, kTileRows)};
  }
};

// assign.hip
void prepare_centroids(Queue queue, const Assign& job, bool rows_are_rounded, OddRows* odd);
void prepare_points(Queue queue, const Assign& job);
void settle_rows(Queue queue, const Assign& job);

// Beside the scans of the same names.
void assign_plain_tiles(Queue queue, const Assign& job);
void assign_matrix_tiles(Queue queue, const Assign& job);
void assign_pipelined(Queue queue, const Assign& job);

}  // namespace hrxdb::gpu
