// The interface through which k-means runs on a device. It finds the nearest centroid of every row, and sums
// the rows of each cluster.
#pragma once

#include <cstdint>
#include <span>

#include "backend/engine.h"

namespace hrxdb::backend {

// The label of a row that has no score.
inline constexpr std::uint32_t kNoCluster = UINT32_MAX;

// The result of Assigner::assign(). The spans are valid until the next call.
struct Assignment {
  // For each row, its nearest centroid by an exact search, and the score. A row labelled kNoCluster scores 0.
  std::span<const std::uint32_t> labels;
  std::span<const float> scores;
  // For each centroid, dims sums in fixed point (contract/clustering.h) and then the number of its rows.
  std::span<const std::int64_t> sums;
  std::uint64_t moved = 0;  // How many rows changed cluster. Counted only after start_sums().
  // How many rows a GPU labelled by a scan of their heads.
  std::uint64_t rows_by_head = 0;
};

// Wraps centroids as a corpus that can be searched. The caller keeps them alive.
inline Source source_of(std::span<const float> centroids, std::uint32_t dims) {
  const RowBlock block{std::as_bytes(centroids).data(), centroids.size() / dims, dims, DType::kF32,
                       dims * sizeof(float)};
  return {.segments = {block}, .rows = block.rows, .dims = dims, .sketches = {{}}};
}

// An Assigner is made for one corpus and one metric, which is l2sq or cosine-distance.
class Assigner {
 public:
  virtual ~Assigner() = default;

  // Each row's Σx², in the order of the exact score. NaN for a row with NaN or infinity.
  virtual std::span<const double> squares() = 0;
  // Makes later calls of assign(), which must pass `count` centroids, also sum each cluster's rows. A count
  // of 0 turns the sums off.
  virtual void start_sums(std::uint32_t count, double scale) = 0;
  // The most calls of assign() that are to come before the next start_sums().
  virtual void expect_assignments(std::uint32_t /*count*/) {}
  // The centroids must be finite and, under a cosine metric, not zero.
  virtual Assignment assign(std::span<const float> centroids) = 0;
};

}  // namespace hrxdb::backend
