// Encodes the centroids, and works out the coefficients of their bounds once for all scans.
#include "backend/cpu/centroid_sketch.h"

#include "backend/assigner.h"
#include "kernels/cpu/sketch_encoder.h"

namespace hrxdb::backend::cpu {

CentroidSketch::CentroidSketch(std::span<const float> centroids, Metric metric,
                               const kernels::cpu::SketchView& frame, const Plan& plan)
    : kernels_{*plan.kernels},
      view_{frame},
      rows_(centroids.size() / plan.dims),
      codes_{kernels::cpu::codes_bytes(frame.encoding, plan.dims, rows_.size())},
      coeffs_{rows_.size() + kernels::cpu::kCodeBlockRows} {
  Parallel parallel{plan.threads};
  encode_rows(parallel, kernels_, source_of(centroids, plan.dims).segments.front(), frame.axis_values(),
              {frame.encoding, rows_.data(), codes_.data()}, frame.direction_values());
  view_.count = rows_.size();
  view_.rows = rows_.data();
  view_.codes = codes_.data();
  kernels_.make_sketch_coeffs(metric, view_, coeffs_.view());
  for (std::size_t i = 0; i < kernels::cpu::kCodeBlockRows; ++i) coeffs_.view().set(rows_.size() + i, {});
}

std::span<kernels::cpu::CodeCandidate> CentroidSketch::scan(Slice part, const kernels::cpu::CodePanel& panel,
                                                            kernels::cpu::CodeCandidate* room) const {
  const auto [scale, slack, bias, along] = coeffs_.view();
  const std::size_t first = part.begin;
  return {room, kernels_.for_sketch(view_.encoding)
                    .scan_codes(view_.slice(first, part.size()),
                                {scale + first, slack + first, bias + first, along + first}, panel, room)};
}

}  // namespace hrxdb::backend::cpu
