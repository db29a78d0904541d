// Encodes sketches in batches of rows read back from the file, and checks the sizes of stored ones.
#include "store/sketch_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "backend/head_basis.h"
#include "backend/head_choice.h"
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
std::string section_of(Encoding sketch, std::string_view part) {
  return fmt::format("{}{}.{}", info(sketch).is_head() ? "" : "sketch", info(sketch).name, part);
}

// A head's "basis" section holds its directions, its axis and its HeadStats.
std::uint64_t basis_floats(Encoding head, std::uint32_t dims) {
  return std::uint64_t{info(head).head_length} * (dims + 1) + sizeof(kernels::HeadStats) / sizeof(float);
}

// With room for the padding and the entry of each section.
std::uint64_t stored_bytes(Encoding sketch, const RowBlock& shape) {
  constexpr std::uint64_t kSectionsBytes = 4 * 4096;
  return codes_bytes(sketch, shape.dims, shape.rows) +
         (info(sketch).is_head() ? basis_floats(sketch, shape.dims) * sizeof(float) + kSectionsBytes : 0);
}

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
                  Parallel& parallel, std::span<const float> directions = {}) {
  const kernels::cpu::Kernels& kernels = *kernels::cpu::supported_kernels().front();
  const std::uint64_t batch_rows =
      std::min<std::uint64_t>(shape.rows, kernels::round_up(kBatchValues / shape.dims, kCodeGroupRows));
  std::vector<std::byte> values(batch_rows * shape.stride_bytes);
  std::vector<std::byte> codes(codes_bytes(sketch, shape.dims, batch_rows));
  std::vector<SketchRow> rows(batch_rows);

  SpillBuffer& rows_buffer = writer.add_section(section_of(sketch, "rows"), hrx::Need::kSkippable);
  writer.begin_section(section_of(sketch, "codes"), hrx::Need::kSkippable);
  RowBlock batch = shape;
  batch.data = values.data();
  for (std::uint64_t first = 0; first < shape.rows; first += batch.rows) {
    batch.rows = std::min(batch_rows, shape.rows - first);
    writer.read_vectors(first * shape.stride_bytes, std::span{values}.first(batch.rows * shape.stride_bytes));
    kernels::cpu::encode_rows(parallel, kernels, batch, axis, {sketch, rows.data(), codes.data()},
                              directions);
    writer.write(codes.data(), codes_bytes(sketch, shape.dims, batch.rows));
    rows_buffer.write(rows.data(), batch.rows * sizeof(SketchRow));
  }
}

// The head that would best serve a batch of top-10 searches, if any is well ahead of the 8-bit sketch. The
// costs are those of a typical CPU, and not of this one, so that the file is the same everywhere.
std::optional<Encoding> choose_head(const backend::HeadBasis& basis, const RowBlock& shape) {
  // In units of the time that a scan takes to multiply one value.
  const double rescore_cost = 40.0 * shape.dims + 8000;
  double least_cost = 0.8 * shape.dims;
  std::optional<Encoding> best;
  for (const Encoding head : kernels::kHeads) {
    if (!head_suits(head, shape.dims) || stored_bytes(head, shape) > stored_bytes(Encoding::kSketch8, shape))
      break;
    const double share =
        backend::expected_share(head, basis.stats[head], 10, static_cast<double>(shape.rows));
    const double cost = info(head).head_length + share * rescore_cost;
    if (cost < least_cost) std::tie(best, least_cost) = std::pair{head, cost};
  }
  return best;
}

// Writes a head if the rows have the structure for one, and returns the sketch whose place it takes. That is
// the smallest that is no smaller, so that a file with a head is never the larger for it.
std::optional<Encoding> write_head(hrx::Writer& writer, const RowBlock& shape, Parallel& parallel) {
  constexpr std::uint64_t kLeastRows = 1 << 14;  // Fewer are searched in no time anyway.
  if (shape.rows < kLeastRows || !head_suits(kernels::kHeads[1], shape.dims)) return std::nullopt;
  std::vector<std::byte> stored(shape.stride_bytes);
  const auto gather = [&](std::span<const std::uint64_t> wanted, std::span<float> values) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      writer.read_vectors(wanted[i] * shape.stride_bytes, stored);
      read_row({stored.data(), 1, shape.dims, shape.dtype, shape.stride_bytes}, 0, &values[i * shape.dims]);
    }
  };
  const backend::RowSampler sampler{shape.rows, shape.dims, gather};
  if (!has_structure(sampler, parallel)) return std::nullopt;
  const backend::HeadBasis basis = learn_head_basis(sampler, parallel);
  const std::optional<Encoding> head = choose_head(basis, shape);
  if (!head) return std::nullopt;

  const std::span directions = basis.directions_of(*head);
  const std::span axis{basis.axes[*head]};
  SpillBuffer& section = writer.add_section(section_of(*head, "basis"), hrx::Need::kSkippable);
  section.write(directions.data(), directions.size_bytes());
  section.write(axis.data(), axis.size_bytes());
  section.write(&basis.stats[*head], sizeof(kernels::HeadStats));
  write_sketch(writer, shape, axis, *head, parallel, directions);
  return stored_bytes(*head, shape) <= stored_bytes(Encoding::kSketch4, shape) ? Encoding::kSketch4
                                                                               : Encoding::kSketch8;
}

// Points the view into a "basis" section. It checks only that no value could stall a search.
void attach_basis(const float* basis, kernels::cpu::SketchView& view, const std::string& name) {
  view.directions = basis;
  view.axis = basis + view.direction_values().size();
  view.stats = {view.axis[view.length()], view.axis[view.length() + 1]};
  const auto is_small = [](float value) { return std::fabs(value) <= 2; };
  const std::span all{basis, basis_floats(view.encoding, view.dims)};
  if (std::ranges::count_if(all, is_small) != std::ssize(all) || !is_axis(view.axis_values()) ||
      view.stats.deviation <= 0)
    throw hrx::damaged(name, "the basis of the head sketch has impossible values");
}

}  // namespace

void write_sketches(hrx::Writer& writer, std::uint32_t dims, DType dtype) {
  if (writer.rows() == 0 || dims < kernels::sketch_dims(1)) return;
  const RowBlock shape{nullptr, writer.rows(), dims, dtype, dims * value_bytes(dtype)};
  const std::vector<float> axis = sample_axis(writer, shape);
  writer.add_section(kAxisSection, hrx::Need::kSkippable).write(axis.data(), dims * sizeof(float));
  Parallel parallel;
  const std::optional<Encoding> replaced = write_head(writer, shape, parallel);
  for (const Encoding sketch : kernels::kSketches) {
    if (sketch != replaced) write_sketch(writer, shape, axis, sketch, parallel);
  }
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

  for (const kernels::EncodingInfo& entry : kernels::kEncodings) {
    const Encoding sketch = entry.encoding;
    if (!entry.is_sketch() || (entry.is_head() && !head_suits(sketch, rows.dims))) continue;
    const std::byte* codes = section(section_of(sketch, "codes"), codes_bytes(sketch, rows.dims, rows.rows));
    const std::byte* sketch_rows = section(section_of(sketch, "rows"), rows.rows * sizeof(SketchRow));
    if (codes == nullptr || sketch_rows == nullptr) continue;
    kernels::cpu::SketchView view{
        sketch, rows.dims, rows.rows, axis, reinterpret_cast<const SketchRow*>(sketch_rows), codes};
    if (entry.is_head()) {
      const std::uint64_t bytes = basis_floats(sketch, rows.dims) * sizeof(float);
      const auto* basis = reinterpret_cast<const float*>(section(section_of(sketch, "basis"), bytes));
      if (basis == nullptr) continue;
      rows.file->check(basis, bytes);
      attach_basis(basis, view, name);
    }
    views[sketch] = view;
  }
  return views;
}

}  // namespace hrxdb
