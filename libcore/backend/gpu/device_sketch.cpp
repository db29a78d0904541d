#include "backend/gpu/device_sketch.h"

#include "backend/gpu/sizes.h"

namespace hrxdb::gpu {

DeviceSketch::DeviceSketch(std::span<const float> axis, const Rows& shape, unsigned bits,
                           const Stream& stream)
    : image_{image_shape(shape, bits)}, axis_{axis_memory_.hold<float>(shape.dims)} {
  image_.rows = codes_.hold(padded_rows(shape) * image_.row_bytes);
  image_.sketch_rows = sketch_rows_.hold<kernels::SketchRow>(shape.count);
  stream.fill_with_zeros(image_.rows + std::size_t{shape.count} * image_.row_bytes,
                         (padded_rows(shape) - shape.count) * image_.row_bytes);
  stream.upload(axis_, axis.data(), axis.size());
  stream.finish();
}

void DeviceSketch::encode(const Rows& rows, std::uint64_t first_row, const Stream& stream) {
  Image part = image_;
  part.rows += first_row * part.row_bytes;
  part.sketch_rows += first_row;
  const Queue queue = stream.enter();
  DeviceBuffer scratch;
  encode_rows(queue, rows, part,
              {axis_, scratch.hold<float>(sketching_scratch_floats(queue.processors, rows.dims))});
  stream.finish();
}

}  // namespace hrxdb::gpu
