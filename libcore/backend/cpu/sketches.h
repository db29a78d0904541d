// The sketches of one corpus in host memory: those that its files hold, and those built for the others.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/cpu/plan.h"
#include "backend/engine.h"
#include "base/thread_pool.h"
#include "kernels/cpu/codes.h"

namespace hrxdb::backend::cpu {

// Consecutive segments whose sketches share an axis, and so the queries' codes.
struct Part {
  RowRange rows;
  const float* axis = nullptr;  // Null if they have no sketch.
};

// Which rows have a sketch of one width, and where it lies. It never changes.
struct Coverage {
  std::vector<kernels::cpu::SketchView> segments;
  std::vector<Part> parts;
  std::uint64_t missing_rows = 0;
  std::uint64_t missing_bytes = 0;  // What their sketch would take.
};

// Shared by all engines of the corpus.
class Sketches {
 public:
  explicit Sketches(const Source& source);

  // Valid as long as this object.
  [[nodiscard]] const Coverage& coverage(unsigned bits) const;
  // Builds what is missing, unless that needs more than `budget_bytes` for all sketches built, or more
  // than half of the free memory. Returns whether every row now has a code.
  bool complete(unsigned bits, std::uint64_t budget_bytes, const kernels::cpu::Kernels& kernels,
                Parallel& parallel);

  [[nodiscard]] std::uint64_t built_bytes() const;

 private:
  struct Width {
    Coverage stored;
    Coverage completed;
    std::shared_ptr<std::byte> memory;  // Null until there is a completed coverage.
  };

  const Source& source_;
  mutable std::mutex mutex_;
  std::array<Width, kernels::cpu::kSketchWidths.size()> widths_;
  std::vector<float> axis_;  // Of those built.
  std::uint64_t built_bytes_ = 0;
};

}  // namespace hrxdb::backend::cpu
