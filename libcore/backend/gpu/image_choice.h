// Which image of the rows a search scans: FP16, or a sketch of 8 or 4 bits.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/engine.h"
#include "backend/gpu/resident.h"
#include "backend/sketching.h"

namespace hrxdb::gpu {

struct ChosenImage {
  Rows rows;
  Image image;
  double survivors;             // How many rows each query is expected to leave above its final floor.
  const float* axis = nullptr;  // Of a sketch.
};

class ImageChoice {
 public:
  ImageChoice(Resident& resident, const DeviceOptions& options, std::uint64_t sketch_budget_bytes);

  // The cheapest image for a pass of this size. A sketch is built once it would have saved, or is expected
  // to save, more time than building it takes.
  ChosenImage choose(std::size_t query_count, std::uint64_t k);

  // Builds what would serve any number of passes of up to this size, and from then on chooses only among the
  // images that it returns.
  std::vector<ChosenImage> settle(std::size_t query_count, std::uint64_t k);

  [[nodiscard]] ChosenImage full(std::uint64_t k) const {
    return {resident_.rows(), resident_.full_image(), static_cast<double>(k)};
  }

  void observe(unsigned bits, std::uint64_t k, double survivors) { model_.observe(bits, k, survivors); }

 private:
  [[nodiscard]] double search_seconds(unsigned bits, std::size_t query_count, std::uint64_t k) const;
  [[nodiscard]] ChosenImage with(const DeviceSketch* sketch, std::uint64_t k) const;
  const DeviceSketch* find(unsigned bits, double saving, std::size_t query_count);
  bool repays(unsigned bits, double saving, std::size_t query_count);

  Resident& resident_;
  Sketch forced_;
  std::uint64_t budget_bytes_;
  backend::PruningModel model_;
  std::uint64_t queries_to_come_;
  // For the 4-bit and the 8-bit sketch.
  double missed_seconds_[2] = {};
  const DeviceSketch* found_[2] = {};
  bool settled_ = false;
};

}  // namespace hrxdb::gpu
