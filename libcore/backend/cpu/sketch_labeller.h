// Labels rows through a sketch of the centroids, pass after pass. It chooses the sketch, and keeps the rows'
// codes from the second pass on, as a row takes as long to encode as hundreds of centroids to scan.
//
// A head pays only if the rows lie near their centroids, which no statistic of the rows alone can tell. So
// heads are tried on a few rows.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/centroid_search.h"
#include "backend/head_basis.h"

namespace hrxdb::backend::cpu {

class SketchLabeller {
 public:
  // It takes at most `spare_bytes` for the rows' codes, or to learn a basis. The other arguments must outlive
  // it.
  SketchLabeller(const Source& source, const Labelling& job, const Plan& plan, Sketch option,
                 std::uint64_t spare_bytes);

  // Whether a sketch is the way to scan these centroids.
  [[nodiscard]] bool suits(std::span<const float> centroids) const;
  // The centroids must live until the pass ends.
  void begin_pass(std::span<const float> centroids);
  // Each of the plan's threads may call this at once, with its own number.
  void label(Slice rows, unsigned thread);
  // That of this pass.
  [[nodiscard]] Encoding encoding() const { return encoding_; }

 private:
  Encoding choose(double passes);
  bool learn_basis(bool is_forced);
  [[nodiscard]] double try_row_seconds(Encoding sketch, double passes) const;
  [[nodiscard]] kernels::cpu::SketchView frame(Encoding sketch) const;
  [[nodiscard]] std::uint64_t kept_bytes(Encoding sketch) const;
  void keep_codes();

  const Source& source_;
  const Labelling& job_;
  const Plan& plan_;
  const Sketch option_;
  const std::uint64_t spare_bytes_;

  // Those of the first centroids. They stay as they are, so that the rows' codes do.
  std::vector<float> axis_;
  std::optional<HeadBasis> basis_;
  bool has_tried_learning_ = false;

  std::span<const float> centroids_;
  std::uint64_t passes_ = 0;
  std::uint64_t repeats_ = 0;  // How many passes before this one, in a row, had as many centroids.
  Encoding encoding_ = Encoding::kSketch8;
  std::shared_ptr<std::byte> kept_memory_;
  KeptCodes kept_;
  std::optional<CentroidSketch> sketch_;
  std::vector<std::unique_ptr<CentroidSearch>> searches_;
};

}  // namespace hrxdb::backend::cpu
