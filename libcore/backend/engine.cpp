// Slices, copies and gathers the rows of a Source, and reports a memory budget that is too small.
#include "backend/engine.h"

#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "backend/segments.h"
#include "base/errors.h"
#include "base/mapped_file.h"
#include "base/memory.h"
#include "base/thread_pool.h"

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
    if (!documents.empty()) part.documents.push_back(documents[i].slice(offset, shared.size()));

    // A stored sketch can be sliced only at a multiple of kCodeGroupRows.
    kernels::cpu::SketchViews& views = part.sketches.emplace_back();
    if (sketches.empty() || offset % kernels::cpu::kCodeGroupRows != 0) continue;
    for (const kernels::EncodingInfo& entry : kernels::kEncodings) {
      const Encoding sketch = entry.encoding;
      if (sketches[i][sketch].count != 0) views[sketch] = sketches[i][sketch].slice(offset, shared.size());
    }
  }
  for (const RowBlock& tier : later_tiers) part.later_tiers.push_back(tier.slice(range.begin, part.rows));
  return part;
}

std::vector<RowBlock> Source::stored_values() const {
  if (documents.empty()) return segments;
  std::vector<RowBlock> blocks(documents.size());
  std::ranges::transform(documents, blocks.begin(), &DocumentBlock::extent);
  return blocks;
}

std::uint64_t Source::stored_vectors() const {
  std::uint64_t count = 0;
  for (const RowBlock& block : stored_values()) count += block.rows;
  return count;
}

std::uint64_t Source::document_vectors() const {
  std::uint64_t count = 0;
  for (const DocumentBlock& block : documents) count += block.count_vectors();
  return count;
}

std::size_t Source::row_bytes() const {
  std::size_t bytes = 0;
  for (const RowBlock& segment : segments) bytes = std::max(bytes, segment.row_bytes());
  for (const RowBlock& tier : later_tiers) bytes += tier.row_bytes();
  return bytes;
}

Source Source::copy(std::span<const std::uint64_t> wanted, const Parallel& parallel, bool is_sparse) const {
  constexpr std::size_t kTaskRows = 1024;
  const std::shared_ptr<std::byte> memory = allocate_pages(wanted.size() * row_bytes());
  if (!memory) throw OutOfMemory("cpu: cannot allocate a copy of some rows");
  Source copied{.rows = wanted.size(), .dims = dims, .owner = memory};
  std::byte* next = memory.get();
  const auto copy_block = [&](const RowBlock& block, std::span<const std::uint64_t> own,
                              std::uint64_t first) {
    const std::size_t bytes = block.row_bytes();
    parallel.for_each(own.size(), kTaskRows, [&](std::size_t i, unsigned) {
      if (is_sparse && block.file != nullptr)
        return block.file->copy({block.row(own[i] - first), bytes}, next + i * bytes);
      block.slice(own[i] - first, 1).check();
      std::memcpy(next + i * bytes, block.row(own[i] - first), bytes);
    });
    return RowBlock{std::exchange(next, next + own.size() * bytes), own.size(), block.dims, block.dtype,
                    bytes};
  };

  for (const RowBlock& tier : later_tiers) copied.later_tiers.push_back(copy_block(tier, wanted, 0));
  std::uint64_t first = 0;
  for (const RowBlock& segment : segments) {
    const std::span own =
        wanted.first(std::ranges::lower_bound(wanted, first + segment.rows) - wanted.begin());
    if (!own.empty()) copied.segments.push_back(copy_block(segment, own, first));
    wanted = wanted.subspan(own.size());
    first += segment.rows;
  }
  return copied;
}

void Source::gather(std::span<const std::uint64_t> wanted, std::span<float> values) const {
  const Segments index{segments};
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    read_row(index.tile_at(wanted[i], 1).values, 0, &values[i * dims]);
  }
}

void expect_room(std::string_view device, std::string_view what, std::uint64_t needed, std::uint64_t budget,
                 bool is_budget_given) {
  if (needed <= budget) return;
  throw Error{is_budget_given ? ErrorKind::kUsage : ErrorKind::kDevice,
              fmt::format("{}: the memory budget is {} bytes, but {} needs {}", device, budget, what, needed),
              is_budget_given ? "raise `memory`, or use `device` cpu" : "free the GPU, or use `device` cpu"};
}

}  // namespace hrxdb::backend
