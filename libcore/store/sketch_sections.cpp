// Encodes sketches in batches of rows read back from the file, and checks the sizes of stored ones.
#include "store/sketch_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <vector>

#include "base/axis.h"
#include "base/thread_pool.h"
#include "formats/hrx/hrx_file.h"
#include "kernels/cpu/sketch_encoder.h"

namespace hrxdb {
namespace {

using kernels::Encoding;
using kernels::SketchRow;
using kernels::cpu::codes_bytes;
using kernels::cpu::kCodeGroupRows;

constexpr std::string_view kAxisSection = "sketch.axis";
std::string codes_section(Encoding sketch) { return fmt::format("sketch{}.codes", info(sketch).name); }
std::string rows_section(Encoding sketch) { return fmt::format("sketch{}.rows", info(sketch).name); }

constexpr std::size_t kBatchValues = 1 << 21;

// Finds the sketches' axis from an evenly spaced sample of rows. `shape` describes all rows, but has no data.
std::vector<float> sample_axis(hrx::Writer& writer, const RowBlock& shape) {
  const std::uint64_t stride =
      std::max(axis_sample_stride(shape.rows), shape.rows * shape.dims / kBatchValues);
  RowBlock sample = shape;
  sample.rows = kernels::ceil_div(shape.rows, stride);
  std::vector<std::byte> values(sample.rows * shape.stride_bytes);
  sample.data = values.data();
  for (std::uint64_t i = 0; i < sample.rows; ++i) {
    writer.read_vectors(i * stride * shape.stride_bytes,
                        std::span{values}.subspan(i * shape.stride_bytes, shape.stride_bytes));
  }
  return find_axis({&sample, 1}, shape.dims);
}

void write_sketch(hrx::Writer& writer, const RowBlock& shape, std::span<const float> axis, Encoding sketch,
                  Parallel& parallel) {
  const kernels::cpu::Kernels& kernels = *kernels::cpu::supported_kernels().front();
  const std::uint64_t batch_rows =
      std::min<std::uint64_t>(shape.rows, kernels::round_up(kBatchValues / shape.dims, kCodeGroupRows));
  std::vector<std::byte> values(batch_rows * shape.stride_bytes);
  std::vector<std::byte> codes(codes_bytes(sketch, shape.dims, batch_rows));
  std::vector<SketchRow> rows(batch_rows);

  SpillBuffer& rows_buffer = writer.add_section(rows_section(sketch), hrx::Need::kSkippable);
  writer.begin_section(codes_section(sketch), hrx::Need::kSkippable);
  RowBlock batch = shape;
  batch.data = values.data();
  for (std::uint64_t first = 0; first < shape.rows; first += batch.rows) {
    batch.rows = std::min(batch_rows, shape.rows - first);
    writer.read_vectors(first * shape.stride_bytes, std::span{values}.first(batch.rows * shape.stride_bytes));
    kernels::cpu::encode_rows(parallel, kernels, batch, axis, {sketch, rows.data(), codes.data()});
    writer.write(codes.data(), codes_bytes(sketch, shape.dims, batch.rows));
    rows_buffer.write(rows.data(), batch.rows * sizeof(SketchRow));
  }
}

}  // namespace

void write_sketches(hrx::Writer& writer, std::uint32_t dims, DType dtype) {
  if (writer.rows() == 0 || dims < kernels::sketch_dims(1)) return;
  const RowBlock shape{nullptr, writer.rows(), dims, dtype, dims * value_bytes(dtype)};
  const std::vector<float> axis = sample_axis(writer, shape);
  writer.add_section(kAxisSection, hrx::Need::kSkippable).write(axis.data(), dims * sizeof(float));
  Parallel parallel;
  for (const Encoding sketch : kernels::kSketches) write_sketch(writer, shape, axis, sketch, parallel);
}

kernels::cpu::SketchViews find_sketches(const Reader& reader, const RowBlock& rows, const std::string& name) {
  const auto section = [&](std::string_view section_name, std::uint64_t bytes) -> const std::byte* {
    const auto found = reader.section(section_name);
    if (found && found->size() != bytes) {
      throw hrx::damaged(name, fmt::format("section '{}' does not have the header's shape", section_name));
    }
    return found ? found->data() : nullptr;
  };
  kernels::cpu::SketchViews views;
  const auto* axis = reinterpret_cast<const float*>(section(kAxisSection, rows.dims * sizeof(float)));
  if (axis == nullptr) return views;
  rows.file->check(axis, rows.dims * sizeof(float));
  if (!is_axis({axis, rows.dims})) throw hrx::damaged(name, "the sketch's axis is not a unit vector");

  for (const Encoding sketch : kernels::kSketches) {
    const std::byte* codes = section(codes_section(sketch), codes_bytes(sketch, rows.dims, rows.rows));
    const std::byte* sketch_rows = section(rows_section(sketch), rows.rows * sizeof(SketchRow));
    if (codes == nullptr || sketch_rows == nullptr) continue;
    views[sketch] = {sketch, rows.dims, rows.rows, axis, reinterpret_cast<const SketchRow*>(sketch_rows),
                     codes};
  }
  return views;
}

}  // namespace hrxdb
