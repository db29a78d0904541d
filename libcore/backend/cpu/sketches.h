// The sketches of one corpus in host memory: those that its files hold, and those built for the others.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/engine.h"
#include "backend/head_basis.h"
#include "base/thread_pool.h"
#include "kernels/cpu/codes.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb::backend::cpu {

// Consecutive segments whose sketches share an axis, and so the queries' codes.
struct AxisRun {
  RowRange rows;
  kernels::cpu::SketchView sketch;  // That of the first segment. Its axis is null if they have no sketch.
};

// Which rows have a sketch of one width, and where it lies. It never changes.
struct SketchCoverage {
  std::vector<kernels::cpu::SketchView> segments;
  std::vector<AxisRun> parts;
  std::uint64_t missing_rows = 0;
  std::uint64_t missing_bytes = 0;  // What their sketch would take.
};

// Shared by all engines of the corpus.
class Sketches {
 public:
  explicit Sketches(const Source& source);

  // Valid as long as this object.
  [[nodiscard]] const SketchCoverage& coverage(Encoding sketch) const;
  // Builds what is missing, unless that needs more than `budget_bytes` for all sketches built, or more
  // than half of the free memory. Returns whether every row now has a code.
  bool complete(Encoding sketch, std::uint64_t budget_bytes, const kernels::cpu::Kernels& kernels,
                Parallel& parallel);

  // Learns the basis for heads, which complete() needs for those. Returns null if the rows have no structure,
  // unless `is_forced`. Valid as long as this object.
  const HeadBasis* learn_basis(bool is_forced, const Parallel& parallel);

  [[nodiscard]] std::uint64_t built_bytes() const;

 private:
  struct SketchState {
    SketchCoverage stored;
    SketchCoverage completed;
    std::shared_ptr<std::byte> memory;  // Null until there is a completed coverage.
  };

  const Source& source_;
  mutable std::mutex mutex_;
  PerEncoding<SketchState> states_;
  std::vector<float> axis_;  // The axis of the sketches that are built here.
  std::optional<HeadBasis> basis_;
  std::uint64_t built_bytes_ = 0;
};

}  // namespace hrxdb::backend::cpu
