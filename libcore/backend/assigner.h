// What k-means asks of a device: the nearest centroid of every row, and the sum of each centroid's rows.
#pragma once

#include <cstdint>
#include <span>

#include "backend/engine.h"

namespace hrxdb::backend {

// The label of a row that has no score.
inline constexpr std::uint32_t kNoCluster = UINT32_MAX;

// Valid until the next assign().
struct Assignment {
  // For each row, the first hit of an exact search of the centroids. Without a label, the score is 0.
  std::span<const std::uint32_t> labels;
  std::span<const float> scores;
  // For each centroid, dims sums in fixed point (contract/clustering.h) and then the number of its rows.
  std::span<const std::int64_t> sums;
  std::uint64_t moved = 0;  // With sums, the rows that have joined another.
};

// Centroids as the rows of a search. The caller keeps them alive.
inline Source source_of(std::span<const float> centroids, std::uint32_t dims) {
  const RowBlock block{std::as_bytes(centroids).data(), centroids.size() / dims, dims, DType::kF32,
                       dims * sizeof(float)};
  return {.segments = {block}, .rows = block.rows, .dims = dims, .sketches = {{}}};
}

// It holds a corpus, and a metric for which lower is better.
class Assigner {
 public:
  virtual ~Assigner() = default;

  // Each row's Σx², in the order of the exact score. NaN for a row with NaN or infinity.
  virtual std::span<const double> squares() = 0;
  // From now on, assign() is always given this many centroids, and keeps their sums. A count of 0 ends that.
  virtual void start_sums(std::uint32_t count, double scale) = 0;
  // The centroids are finite, and not zero under a cosine metric.
  virtual Assignment assign(std::span<const float> centroids) = 0;
};

}  // namespace hrxdb::backend
