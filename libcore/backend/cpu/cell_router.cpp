// Takes the balls as queries against a sketch of the centroids. Only a centroid near a ball's surface is
// measured.
#include "backend/cpu/cell_router.h"

#include <algorithm>
#include <array>

#include "backend/assigner.h"
#include "base/axis.h"
#include "kernels/cpu/sketch_encoder.h"

namespace hrxdb::backend::cpu {

using kernels::cpu::kMostCodePanelQueries;

CellRouter::CellRouter(const JoinRule& rule, const CellMembers& cells, const Plan& plan)
    : rule_{rule},
      all_centroids_{cells.centroids},
      plan_{plan},
      count_{cells.cells.size()},
      centroids_(count_ * stride_) {
  std::vector<float> own(count_ * plan.dims);
  for (std::size_t i = 0; i < count_; ++i) {
    const std::span centroid = all_centroids_.subspan(std::size_t{cells.cells[i]} * plan.dims, plan.dims);
    std::ranges::copy(centroid, &own[i * plan.dims]);
    std::ranges::copy(centroid, &centroids_[i * stride_]);
  }
  axis_ = find_axis(source_of(own, plan.dims).segments, plan.dims);
  const kernels::cpu::SketchView frame{
      .encoding = Encoding::kSketch8, .dims = plan.dims, .axis = axis_.data()};
  sketch_.emplace(own, Metric::kL2Squared, frame, plan);
}

double CellRouter::make_ball(const float* row, std::uint32_t label, double* centre) const {
  const std::uint32_t dims = plan_.dims;
  const float* home = &all_centroids_[std::size_t{label} * dims];
  std::copy_n(row, dims, centre);
  const double shrink =
      kernels::is_cosine(rule_.metric) ? 1 / std::sqrt(plan_.kernels->exact_dot(centre, centre, dims)) : 1;
  for (std::uint32_t i = 0; i < dims; ++i) centre[i] = row[i] * shrink - home[i];
  const kernels::VisitingBall ball =
      kernels::visiting_ball(rule_.metric, rule_.distance(), plan_.kernels->exact_dot(centre, centre, dims));
  for (std::uint32_t i = 0; i < dims; ++i) centre[i] = ball.centre(row[i] * shrink, home[i]);
  return ball.radius_squares;
}

void CellRouter::route(std::span<const float> rows, std::span<const std::uint32_t> labels,
                       std::vector<Visit>& visits) const {
  const kernels::cpu::Kernels& kernels = *plan_.kernels;
  const std::size_t panel_queries = kernels.code_panel_queries;
  kernels::cpu::SketchEncoder encoder{kernels, axis_};
  std::vector<double> centres(panel_queries * stride_);
  const std::size_t code_bytes = kernels.query_bytes(Encoding::kSketch8, plan_.dims);
  std::vector<std::int8_t> codes(panel_queries * code_bytes);
  AlignedBuffer<kernels::cpu::CodeCandidate> candidates{panel_queries * count_};
  std::array<kernels::cpu::CodedQuery, kMostCodePanelQueries> coded{};
  std::array<double, kMostCodePanelQueries> radii{};
  std::array<float, kMostCodePanelQueries> floors{};

  for (std::size_t first = 0; first < labels.size(); first += panel_queries) {
    const std::size_t count = std::min(panel_queries, labels.size() - first);
    for (std::size_t i = 0; i < count; ++i) {
      double* centre = &centres[i * stride_];
      radii[i] = make_ball(&rows[(first + i) * plan_.dims], labels[first + i], centre);
      const double squares = kernels.exact_dot(centre, centre, plan_.dims);
      coded[i] = encoder.encode_query(Encoding::kSketch8, Metric::kL2Squared, centre, squares,
                                      &codes[i * code_bytes]);
      floors[i] =
          kernels::merit_floor(Metric::kL2Squared, static_cast<float>(radii[i]), squares, coded[i].zoom);
    }
    const kernels::cpu::CodePanel panel{codes.data(), coded.data(), floors.data(), count};
    for (const auto& [cell, i, bound] : sketch_->scan({0, count_}, panel, candidates.data())) {
      const bool is_well_inside = floors[i] != kernels::kNoFloor && bound - sketch_->slack(cell) >= floors[i];
      if (is_well_inside ||
          kernels.exact_distance(&centres[i * stride_], &centroids_[cell * stride_], plan_.dims) <= radii[i])
        visits.push_back({cell, static_cast<std::uint32_t>(first + i)});
    }
  }
}

}  // namespace hrxdb::backend::cpu
