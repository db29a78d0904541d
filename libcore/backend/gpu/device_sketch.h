// A sketch of a corpus in a GPU's memory.
#pragma once

#include <cstdint>
#include <span>

#include "backend/gpu/resources.h"

namespace hrxdb::gpu {

class DeviceSketch {
 public:
  // Makes room for the codes.
  DeviceSketch(std::span<const float> axis, const Rows& shape, unsigned bits, const Stream& stream);

  // Encodes measured rows as those from `first_row` on, and waits.
  void encode(const Rows& rows, std::uint64_t first_row, const Stream& stream);

  [[nodiscard]] const Image& image() const { return image_; }
  [[nodiscard]] const float* axis() const { return axis_; }
  [[nodiscard]] std::uint64_t bytes() const { return codes_.bytes() + sketch_rows_.bytes(); }

 private:
  DeviceBuffer codes_;
  DeviceBuffer sketch_rows_;
  DeviceBuffer axis_memory_;
  Image image_;
  float* axis_;
};

}  // namespace hrxdb::gpu
