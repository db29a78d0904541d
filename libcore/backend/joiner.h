// The interface through which a device joins rows by cells, as kernels/contract/cells.h describes.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "backend/engine.h"
#include "kernels/contract/cells.h"

namespace hrxdb::backend {

struct JoinRule {
  Metric metric = Metric::kCosine;  // A cosine or a Euclidean one.
  ScoreBounds bounds;

  [[nodiscard]] kernels::ScoreBand band() const { return kernels::band_of(metric, bounds); }
  [[nodiscard]] double distance() const { return kernels::join_distance(metric, band()); }
  // The metric of the k-means that makes the cells.
  [[nodiscard]] Metric cell_metric() const {
    return kernels::is_cosine(metric) ? Metric::kCosineDistance : Metric::kL2Squared;
  }
};

// Some cells, each with some or all of its members. Every member has a score under the metric.
struct CellMembers {
  std::span<const float> centroids;      // Of all cells, not only these.
  std::span<const std::uint32_t> cells;  // The index of each one's centroid.
  // Where each one's members start in `rows`, and then where the last end.
  std::span<const std::uint32_t> starts;
  std::span<const std::uint32_t> rows;
};

// Takes some pairs, and the share of the work that has been done since the last call. Calls may come from any
// thread, but never two at once.
using PairHandler = std::function<void(std::span<kernels::FoundPair> pairs, double share)>;

// A Joiner is made for the loaded rows that will be members.
class Joiner {
 public:
  virtual ~Joiner() = default;

  // Sets the cells for the joins that follow. Their arrays must outlive those.
  virtual void begin(const CellMembers& cells) = 0;
  // Finds each pair of a visitor and a member of a cell that it visits, whose score is within the bounds. It
  // may also find other pairs within the bounds. `visitors` are on the same device, and may be the members'
  // own rows. `labels` has each visitor's cell, or kNoCluster if it is to visit none.
  virtual void join(Resident& visitors, std::span<const std::uint32_t> labels,
                    const PairHandler& handler) = 0;
  // Sets the kernel, and adds to the rows rescored.
  virtual void report(SearchStats& stats) const = 0;
};

}  // namespace hrxdb::backend
