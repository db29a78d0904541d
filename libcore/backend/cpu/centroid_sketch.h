// A sketch of some centroids, built in memory. Labelling rows and routing them to cells both scan one.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backend/cpu/pass.h"
#include "backend/cpu/plan.h"
#include "base/aligned_buffer.h"
#include "base/thread_pool.h"

namespace hrxdb::backend::cpu {

class CentroidSketch {
 public:
  // `frame` gives the sketch's encoding, axis and directions, and no rows. What it points to must outlive
  // the sketch.
  CentroidSketch(std::span<const float> centroids, Metric metric, const kernels::cpu::SketchView& frame,
                 const Plan& plan);

  [[nodiscard]] const kernels::cpu::SketchView& view() const { return view_; }
  // How much of the centroid's bounds is their margin for error.
  [[nodiscard]] float slack(std::size_t centroid) const { return coeffs_.view().slack[centroid]; }

  // Returns the centroids of `part` that the panel's queries cannot rule out, numbered from its start. That
  // start is a multiple of kCodeBlockRows, and `room` holds the whole part for every query.
  std::span<kernels::cpu::CodeCandidate> scan(Slice part, const kernels::cpu::CodePanel& panel,
                                              kernels::cpu::CodeCandidate* room) const;

 private:
  const kernels::cpu::Kernels& kernels_;
  kernels::cpu::SketchView view_;
  std::vector<kernels::SketchRow> rows_;
  AlignedBuffer<std::byte> codes_;
  CoeffArrays coeffs_;
};

}  // namespace hrxdb::backend::cpu
