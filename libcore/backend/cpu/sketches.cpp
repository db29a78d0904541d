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
    if (i == 0 || axis != coverage.parts.back().sketch.axis)
      coverage.parts.push_back({{row, row}, coverage.segments[i]});
    coverage.parts.back().rows.end = row += segments[i].rows;
    if (axis != nullptr) continue;
    coverage.missing_rows += segments[i].rows;
    coverage.missing_bytes += sketch_bytes(sketch, segments[i]);
  }
  return coverage;
}

}  // namespace

Sketches::Sketches(const Source& source) : source_{source} {
  for (const kernels::EncodingInfo& entry : kernels::kEncodings) {
    if (!entry.is_sketch()) continue;
    const Encoding sketch = entry.encoding;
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
  SketchView view{sketch, source_.dims};
  if (basis_ && info(sketch).is_head()) {
    view.axis = basis_->axes[sketch].data();
    view.directions = basis_->directions.data();
    view.stats = basis_->stats[sketch];
  } else {
    if (axis_.empty()) axis_ = find_axis(source_.segments, source_.dims);
    view.axis = axis_.data();
  }

  std::vector<SketchView> views = state.stored.segments;
  std::byte* codes = memory.get();
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (views[i].axis != nullptr) continue;
    const RowBlock& segment = source_.segments[i];
    parallel.for_each_slice(segment.rows, kCheckTaskRows,
                            [&](Slice part, unsigned) { segment.slice(part.begin, part.size()).check(); });
    auto* rows = reinterpret_cast<SketchRow*>(codes + codes_bytes(sketch, segment.dims, segment.rows));
    kernels::cpu::encode_rows(parallel, kernels, segment, view.axis_values(), {sketch, rows, codes},
                              view.direction_values());
    views[i] = view;
    views[i].count = segment.rows;
    views[i].rows = rows;
    views[i].codes = codes;
    codes += sketch_bytes(sketch, segment);
  }
  state.completed = cover(sketch, source_.segments, std::move(views));
  state.memory = std::move(memory);
  built_bytes_ += bytes;
  return true;
}

const HeadBasis* Sketches::learn_basis(bool is_forced, const Parallel& parallel) {
  const std::lock_guard lock{mutex_};
  const RowSampler sampler{source_.rows, source_.dims, std::bind_front(&Source::gather, &source_)};
  if (!basis_ && (is_forced || has_structure(sampler, parallel)))
    basis_ = learn_head_basis(sampler, parallel);
  return basis_ ? &*basis_ : nullptr;
}

std::uint64_t Sketches::built_bytes() const {
  const std::lock_guard lock{mutex_};
  return built_bytes_;
}

}  // namespace hrxdb::backend::cpu
