#include "backend/cpu/sketches.h"

#include <utility>

#include "base/aligned_buffer.h"
#include "base/allowance.h"
#include "base/axis.h"
#include "base/memory.h"
#include "kernels/cpu/sketch_encoder.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::SketchRow;
using kernels::cpu::codes_bytes;
using kernels::cpu::SketchView;
using kernels::cpu::width_index;

// Less than this is taken without asking how much is free.
constexpr std::uint64_t kModestBytes = 16 << 20;

constexpr std::size_t kCheckTaskRows = 1024;

// A file with its own axis costs a round of the threads and the encoding of every query. That does not
// matter if the file is large or there are few like it, but thousands of small ones share one sketch.
bool repays_own_part(const RowBlock& segment, std::uint64_t corpus_rows) {
  return segment.rows * segment.dims >= 1 << 24 || segment.rows >= corpus_rows / 32;
}

std::uint64_t sketch_bytes(unsigned bits, const RowBlock& segment) {
  return codes_bytes(bits, segment.dims, segment.rows) +
         kernels::round_up<std::uint64_t>(segment.rows * sizeof(SketchRow), kCacheLineBytes);
}

Coverage cover(unsigned bits, std::span<const RowBlock> segments, std::vector<SketchView> views) {
  Coverage coverage{std::move(views)};
  std::uint64_t row = 0;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const float* axis = coverage.segments[i].axis;
    if (i == 0 || axis != coverage.parts.back().axis) coverage.parts.push_back({{row, row}, axis});
    coverage.parts.back().rows.end = row += segments[i].rows;
    if (axis != nullptr) continue;
    coverage.missing_rows += segments[i].rows;
    coverage.missing_bytes += sketch_bytes(bits, segments[i]);
  }
  return coverage;
}

}  // namespace

Sketches::Sketches(const Source& source) : source_{source} {
  for (const unsigned bits : kernels::cpu::kSketchWidths) {
    std::vector<SketchView> views(source.segments.size());
    for (std::size_t i = 0; i < source.sketches.size(); ++i) {
      if (repays_own_part(source.segments[i], source.rows)) views[i] = source.sketches[i][width_index(bits)];
    }
    widths_[width_index(bits)].stored = cover(bits, source.segments, std::move(views));
  }
}

const Coverage& Sketches::coverage(unsigned bits) const {
  const std::lock_guard lock{mutex_};
  const Width& width = widths_[width_index(bits)];
  return width.memory ? width.completed : width.stored;
}

bool Sketches::complete(unsigned bits, std::uint64_t budget_bytes, const kernels::cpu::Kernels& kernels,
                        Parallel& parallel) {
  const std::lock_guard lock{mutex_};
  Width& width = widths_[width_index(bits)];
  const std::uint64_t bytes = width.stored.missing_bytes;
  if (width.memory || bytes == 0) return true;
  if (built_bytes_ + bytes > budget_bytes) return false;
  if (bytes > kModestBytes && bytes > available_memory_bytes() / 2) return false;
  std::shared_ptr<std::byte> memory = allocate_pages(bytes);
  if (!memory) return false;
  if (axis_.empty()) axis_ = find_axis(source_.segments, source_.dims);

  std::vector<SketchView> views = width.stored.segments;
  std::byte* codes = memory.get();
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (views[i].axis != nullptr) continue;
    const RowBlock& segment = source_.segments[i];
    parallel.for_each_slice(segment.rows, kCheckTaskRows,
                            [&](Slice part, unsigned) { segment.slice(part.begin, part.size()).check(); });
    auto* rows = reinterpret_cast<SketchRow*>(codes + codes_bytes(bits, segment.dims, segment.rows));
    kernels::cpu::encode_rows(parallel, kernels, segment, axis_, {bits, rows, codes});
    views[i] = {bits, segment.dims, segment.rows, axis_.data(), rows, codes};
    codes += sketch_bytes(bits, segment);
  }
  width.completed = cover(bits, source_.segments, std::move(views));
  width.memory = std::move(memory);
  built_bytes_ += bytes;
  return true;
}

std::uint64_t Sketches::built_bytes() const {
  const std::lock_guard lock{mutex_};
  return built_bytes_;
}

}  // namespace hrxdb::backend::cpu
