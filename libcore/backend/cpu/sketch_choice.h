// What a pass scans: a sketch of 4 or 8 bits, or the stored values.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backend/cpu/plan.h"
#include "backend/cpu/sketches.h"
#include "backend/engine.h"
#include "backend/sketching.h"

namespace hrxdb::backend::cpu {

// The "width" of the stored values, whatever their type. PruningModel knows them by this number too.
inline constexpr unsigned kStoredValues = 16;

class SketchChoice {
 public:
  SketchChoice(const Source& source, Sketches& sketches, const Plan& plan, const DeviceOptions& options);

  // The cheapest width for a pass of this size, or kStoredValues. What is missing of a sketch is built once
  // that would have saved, or is expected to save, more time than it takes.
  unsigned choose(std::size_t query_count, std::uint64_t k, Parallel& parallel);

  // `survivors` is for one query, among the rows that have a code.
  void observe(unsigned bits, std::uint64_t k, double survivors);

 private:
  [[nodiscard]] double pass_seconds(unsigned bits, std::size_t query_count, std::uint64_t k) const;
  [[nodiscard]] double covered_share(unsigned bits) const;
  bool repays_building(unsigned bits, double saving, std::size_t query_count);
  bool build(unsigned bits, Parallel& parallel);

  Sketches& sketches_;
  const Plan& plan_;
  Sketch forced_;
  double rows_;
  double row_bytes_;
  bool is_mapped_;
  PruningModel first_model_;
  PruningModel model_ = first_model_;
  std::uint64_t passes_unobserved_ = 0;
  std::uint64_t queries_seen_ = 0;
  std::uint64_t queries_to_come_;
  std::array<double, kernels::cpu::kSketchWidths.size()> missed_seconds_{};  // For want of each sketch.
};

}  // namespace hrxdb::backend::cpu
