// Finds the cells that rows must visit in a join: those whose centroids lie in each row's ball
// (contract/cells.h).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/cell_scanner.h"
#include "backend/cpu/centroid_sketch.h"
#include "backend/joiner.h"

namespace hrxdb::backend::cpu {

class CellRouter {
 public:
  // The arguments must outlive the router.
  CellRouter(const JoinRule& rule, const CellMembers& cells, const Plan& plan);

  // Appends the visits of some rows. A Visit has the row's index among these, and the cell's among `cells`.
  // Any number of threads may call this at once.
  void route(std::span<const float> rows, std::span<const std::uint32_t> labels,
             std::vector<Visit>& visits) const;

 private:
  // Writes the padded centre of a row's ball, and returns the square of its radius.
  double make_ball(const float* row, std::uint32_t label, double* centre) const;

  const JoinRule& rule_;
  const std::span<const float> all_centroids_;
  const Plan& plan_;
  const std::size_t count_;
  const std::size_t stride_ = kernels::cpu::padded_dims(plan_.dims);

  std::vector<double> centroids_;  // Of `cells`, padded.
  std::vector<float> axis_;
  std::optional<CentroidSketch> sketch_;
};

}  // namespace hrxdb::backend::cpu
