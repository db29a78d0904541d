// Lloyd's algorithm. Assignment is exact and sums are integers, so a seed fixes every bit on any device.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/assigner.h"
#include "base/thread_pool.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"

namespace hrxdb::index {

// The rows to cluster, on the device that assigns them.
struct Points {
  // Throws at a bad row, unless the corpus skips those.
  Points(Corpus rows, Metric measure, std::string device_name, std::unique_ptr<backend::Assigner> holder);

  Corpus corpus;
  Metric metric;  // kL2Squared, or kCosineDistance for spherical k-means.
  std::string device;
  std::unique_ptr<backend::Assigner> assigner;
  std::uint64_t usable_rows = 0;  // Bad rows take no part, nor do zero rows under the cosine.
  double longest_squares = 0;     // The largest Σx² of those.

  // `count` usable rows, or all, in order: one at random from each of so many equal runs.
  [[nodiscard]] std::vector<std::uint64_t> sample(std::uint64_t count, std::uint64_t seed) const;
  // Their values, at length 1 under the cosine.
  void gather(std::span<const std::uint64_t> rows, std::span<float> values) const;
};

// What the rows must leave room for.
struct Load {
  std::uint32_t centroids = 1;  // The most that they will meet at once.
  std::uint32_t sharers = 1;    // The sets of points that divide a given budget.
};

// Refuses too small a budget before it reads a row.
// For `auto`, DeviceOptions::expected_queries is how many centroids each row will meet in all.
Points place_points(Corpus corpus, Metric metric, Load load, DeviceOptions options);

enum class Starts : std::uint8_t { kPlusPlus, kSample };

// The state after this many updates of the centroids. Round 0 has the starts.
struct RoundReport {
  std::uint32_t round = 0;
  double objective = 0;     // The sum of each row's score against its centroid.
  std::uint64_t moved = 0;  // Rows whose centroid is another than before.
  std::uint32_t empty = 0;  // Centroids without a row.
};

struct KMeansOptions {
  std::uint32_t k = 1;        // At most the number of usable rows.
  std::uint32_t rounds = 20;  // Fewer are run if one moves no row.
  Starts starts = Starts::kPlusPlus;
  std::uint64_t seed = 0;
  std::function<void(const RoundReport&)> on_round;
};

struct Clustering {
  std::vector<float> centroids;  // k x dims.
  // Each row's nearest, or backend::kNoCluster, and its score. Valid until the points are next assigned.
  std::span<const std::uint32_t> labels;
  std::span<const float> scores;
};

Clustering cluster(Points& points, const KMeansOptions& options, Parallel& parallel);

// Throws if some row's squared distance is too large for FP32.
void expect_finite_scores(const Points& points, std::span<const float> scores);

}  // namespace hrxdb::index
