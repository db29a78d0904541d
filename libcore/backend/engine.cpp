#include "backend/engine.h"

#include "backend/cpu/segments.h"
#include "base/errors.h"

namespace hrxdb::backend {

Source Source::slice(RowRange range) const {
  Source part{.dims = dims, .owner = owner, .first_row = first_row + range.begin};
  std::uint64_t first = 0;
  for (std::size_t i = 0; i < segments.size(); first += segments[i++].rows) {
    const RowRange shared = range & RowRange{first, first + segments[i].rows};
    if (shared.empty()) continue;
    const std::uint64_t offset = shared.begin - first;
    part.segments.push_back(segments[i].slice(offset, shared.size()));
    part.rows += shared.size();

    // Stored codes can be cut only between their groups.
    kernels::cpu::SketchViews& views = part.sketches.emplace_back();
    if (sketches.empty() || offset % kernels::cpu::kCodeGroupRows != 0) continue;
    for (std::size_t width = 0; width < views.size(); ++width) {
      if (sketches[i][width].count != 0) views[width] = sketches[i][width].slice(offset, shared.size());
    }
  }
  for (const RowBlock& tier : later_tiers) part.later_tiers.push_back(tier.slice(range.begin, part.rows));
  return part;
}

void Source::gather(std::span<const std::uint64_t> wanted, std::span<float> values) const {
  const cpu::Segments index{segments};
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    read_row(index.tile_at(wanted[i], 1).values, 0, &values[i * dims]);
  }
}

void Engine::vote(const Batch& /*batch*/, const Poll& /*poll*/, std::vector<kernels::Votes>& /*votes*/) {
  throw usage_error("only an exact search can count votes");
}

}  // namespace hrxdb::backend
