// k-means by Lloyd's algorithm. Assignment is exact and sums are integers, so one seed gives bit-identical
// results on any device.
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

namespace hrxdb {

// The rows to cluster, on the device that assigns them.
struct Points {
  // Throws if there is a bad row, unless the corpus has skip_bad.
  Points(Corpus rows, Metric measure, std::string device_name, std::unique_ptr<backend::Assigner> holder);

  Corpus corpus;
  Metric metric;  // kL2Squared, or kCosineDistance for spherical k-means.
  std::string device;
  std::unique_ptr<backend::Assigner> assigner;
  std::uint64_t usable_rows = 0;  // Bad rows take no part, nor do zero rows under the cosine.
  double longest_squares = 0;     // The largest Σx² of a usable row.
  bool has_budget = false;        // If so, gather() brings no page of a mapped file into memory.

  // A stratified sample of up to `count` usable rows, in order: one at random from each of `count` equal
  // ranges.
  [[nodiscard]] std::vector<std::uint64_t> sample(std::uint64_t count, std::uint64_t seed) const;
  // Copies rows to `values`. Under the cosine, scales them to length 1.
  void gather(std::span<const std::uint64_t> rows, std::span<float> values) const;
};

// What else needs memory on the device, besides the rows.
struct MemoryNeeds {
  std::uint32_t centroids = 1;  // The most centroids in one call of assign().
  std::uint32_t sharers = 1;    // How many Points share the user's memory budget.
};

// Chooses a device and loads the rows. Throws before reading any if the budget is too small. To guide device
// `auto`, set DeviceOptions::expected_queries to the total number of centroids that each row will be scored
// against.
Points place_points(Corpus corpus, Metric metric, MemoryNeeds needs, DeviceOptions options);

enum class Starts : std::uint8_t { kPlusPlus, kSample };

// The state after `round` updates of the centroids. Round 0 describes the initial centroids.
struct RoundReport {
  std::uint32_t round = 0;
  double objective = 0;     // The sum of each row's score against its centroid.
  std::uint64_t moved = 0;  // Rows that changed cluster.
  std::uint32_t empty = 0;  // Centroids without a row.
  std::span<const float> centroids;
  bool is_last = false;
};

struct KMeansOptions {
  std::uint32_t k = 1;        // At most the number of usable rows.
  std::uint32_t rounds = 20;  // Fewer are run if one moves no row.
  Starts starts = Starts::kPlusPlus;
  std::uint64_t seed = 0;
  std::function<void(const RoundReport&)> on_round;
  // To go on from an earlier run: a round that it reported and that was not its last.
  const RoundReport* resume_after = nullptr;
};

struct KMeansResult {
  std::vector<float> centroids;  // k x dims.
  // Each row's nearest centroid, or backend::kNoCluster, and its score. Valid until the next assign().
  std::span<const std::uint32_t> labels;
  std::span<const float> scores;
};

KMeansResult cluster(Points& points, const KMeansOptions& options, Parallel& parallel);

// Chooses the initial centroids for cluster().
std::vector<float> choose_starts(Points& points, const KMeansOptions& options, Parallel& parallel);

// Throws if some row's squared distance is too large for FP32.
void expect_finite_scores(const Points& points, std::span<const float> scores);

}  // namespace hrxdb
