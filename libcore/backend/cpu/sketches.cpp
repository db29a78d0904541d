// Finds which rows have a stored sketch, and builds a sketch in memory for the rest.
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

// Less than this is taken without asking how much is free.
constexpr std::uint64_t kModestBytes = 16 << 20;

constexpr std::size_t kCheckTaskRows = 1024;

// Whether to use a file's stored sketch. It has its own axis, so every query must be encoded again and the
// threads started again. That is cheap for large files or a few files, but thousands of small ones are better
// served by building one sketch for them all.
bool repays_own_part(const RowBlock& segment, std::uint64_t corpus_rows) {
  return segment.rows * segment.dims >= 1 << 24 || segment.rows >= corpus_rows / 32;
}

std::uint64_t sketch_bytes(Encoding sketch, const RowBlock& segment) {
  return codes_bytes(sketch, segment.dims, segment.rows) +
         kernels::round_up<std::uint64_t>(segment.rows * sizeof(SketchRow), kCacheLineBytes);
}

SketchCoverage cover(Encoding sketch, std::span<const RowBlock> segments, std::vector<SketchView> views) {
  SketchCoverage coverage{std::move(views)};
  std::uint64_t row = 0;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const float* axis = coverage.segments[i].axis;
    if (i == 0 || axis != coverage.parts.back().axis) coverage.parts.push_back({{row, row}, axis});
    coverage.parts.back().rows.end = row += segments[i].rows;
    if (axis != nullptr) continue;
    coverage.missing_rows += segments[i].rows;
    coverage.missing_bytes += sketch_bytes(sketch, segments[i]);
  }
  return coverage;
}

}  // namespace

Sketches::Sketches(const Source& source) : source_{source} {
  for (const Encoding sketch : kernels::kSketches) {
    std::vector<SketchView> views(source.segments.size());
    for (std::size_t i = 0; i < source.sketches.size(); ++i) {
      if (repays_own_part(source.segments[i], source.rows)) views[i] = source.sketches[i][sketch];
    }
    states_[sketch].stored = cover(sketch, source.segments, std::move(views));
  }
}

const SketchCoverage& Sketches::coverage(Encoding sketch) const {
  const std::lock_guard lock{mutex_};
  const SketchState& state = states_[sketch];
  return state.memory ? state.completed : state.stored;
}

bool Sketches::complete(Encoding sketch, std::uint64_t budget_bytes, const kernels::cpu::Kernels& kernels,
                        Parallel& parallel) {
  const std::lock_guard lock{mutex_};
  SketchState& state = states_[sketch];
  const std::uint64_t bytes = state.stored.missing_bytes;
  if (state.memory || bytes == 0) return true;
  if (built_bytes_ + bytes > budget_bytes) return false;
  if (bytes > kModestBytes && bytes > available_memory_bytes() / 2) return false;
  std::shared_ptr<std::byte> memory = allocate_pages(bytes);
  if (!memory) return false;
  if (axis_.empty()) axis_ = find_axis(source_.segments, source_.dims);

  std::vector<SketchView> views = state.stored.segments;
  std::byte* codes = memory.get();
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (views[i].axis != nullptr) continue;
    const RowBlock& segment = source_.segments[i];
    parallel.for_each_slice(segment.rows, kCheckTaskRows,
                            [&](Slice part, unsigned) { segment.slice(part.begin, part.size()).check(); });
    auto* rows = reinterpret_cast<SketchRow*>(codes + codes_bytes(sketch, segment.dims, segment.rows));
    kernels::cpu::encode_rows(parallel, kernels, segment, axis_, {sketch, rows, codes});
    views[i] = {sketch, segment.dims, segment.rows, axis_.data(), rows, codes};
    codes += sketch_bytes(sketch, segment);
  }
  state.completed = cover(sketch, source_.segments, std::move(views));
  state.memory = std::move(memory);
  built_bytes_ += bytes;
  return true;
}

std::uint64_t Sketches::built_bytes() const {
  const std::lock_guard lock{mutex_};
  return built_bytes_;
}

}  // namespace hrxdb::backend::cpu
