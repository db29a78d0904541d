// The sample keeps the rows' own type, and reading it brings no page of a mapped file into memory.
#include "jobs/graph/samples.h"

#include <algorithm>
#include <vector>

#include "base/random.h"
#include "search/placement.h"

namespace hrxdb::jobs {

Corpus draw_sample(const Job& job, const RowSet& excluded, std::uint64_t count, std::uint64_t seed) {
  const std::uint64_t all = job.corpus.rows();
  const std::uint64_t stride =
      std::max<std::uint64_t>((all - std::min(excluded.count(), all)) / std::max<std::uint64_t>(count, 1), 1);
  Random random{seed};
  std::vector<std::uint64_t> rows;
  for (std::uint64_t first = 0; first < all; first += stride) {
    const std::uint64_t row = first + random.below(stride);
    if (row < all && !excluded.contains(row)) rows.push_back(row);
  }
  if (rows.empty()) return Corpus::from_memory(nullptr, DType::kF32, 0, job.corpus.dims());

  const backend::Source copy = source_of(job.corpus).copy(rows, Parallel{job.given.device.threads}, true);
  std::vector<Corpus> parts;
  for (const RowBlock& block : copy.segments) {
    Parallel{job.given.device.threads}.for_each(block.rows, 1024, [&](std::size_t row, unsigned) {
      if (!all_finite(block.slice(row, 1)))
        std::fill_n(const_cast<std::byte*>(block.row(row)), block.row_bytes(), std::byte{});
    });
    parts.push_back(Corpus::from_memory(block.data, block.dtype, block.rows, block.dims, copy.owner));
  }
  return Corpus::concatenate(parts);
}

}  // namespace hrxdb::jobs
