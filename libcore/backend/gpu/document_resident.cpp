// Lays the vectors of documents end to end on a GPU, and measures them when they have arrived.
#include "backend/gpu/document_resident.h"

#include <fmt/core.h>

#include "backend/gpu/sizes.h"

namespace hrxdb::gpu {

backend::Footprint DocumentResident::footprint(const backend::Source& source) {
  const std::uint64_t vectors = source.document_vectors();
  const RowBytes bytes{source, Encoding::kValues};
  return {.row_bytes = kernels::ceil_div(vectors * (bytes.vector + bytes.padding), source.rows) +
                       sizeof(std::uint32_t) + sizeof(double),
          .least_workspace_bytes = least_workspace_bytes(source.dims),
          .most_rows = kMaxRows / (vectors / source.rows + 1)};
}

DocumentResident::DocumentResident(const backend::Source& source, int ordinal, const DeviceOptions& options)
    : ordinal_{ordinal}, stream_{ordinal}, vectors_{.dims = source.dims, .owner = source.owner} {
  for (const DocumentBlock& block : source.documents) {
    for (std::size_t i = 0; i < block.ranges.size(); ++i) {
      if (i == 0 || block.ranges[i - 1].end != block.ranges[i].begin) {
        vectors_.segments.push_back(block[i]);
      } else {
        vectors_.segments.back().rows += block.ranges[i].size();
      }
      vectors_.rows += block.ranges[i].size();
      starts_.push_back(static_cast<std::uint32_t>(vectors_.rows));
    }
  }
  if (vectors_.rows > kMaxRows)
    throw backend::OutOfMemory(
        fmt::format("{}: a GPU holds at most {} vectors at once", kBackendName, kMaxRows));

  Rows rows = rows_shape(vectors_);
  rows.halves = halves_.hold<std::uint16_t>(vectors_.rows * rows.pitch);
  if (needs_fp32(vectors_)) rows.wide = wide_.hold<float>(vectors_.rows * rows.pitch);
  documents_ = {.vectors = rows,
                .count = static_cast<std::uint32_t>(source.rows),
                .starts = copy_to<std::uint32_t>(device_starts_, stream_, starts_),
                .longest = longest_.hold<double>(source.rows)};
  if (rows.count != 0)
    upload_.emplace(vectors_, std::span<const std::uint64_t>{}, rows, ordinal,
                    DeviceOptions{.threads = options.threads});
}

const Documents& DocumentResident::documents() {
  const std::lock_guard lock{mutex_};
  if (row_stats_) return documents_;
  if (upload_) upload_->wait_for(documents_.vectors.count);
  const Queue queue = stream_.enter();
  DeviceRowStats counted;
  DeviceBuffer memory;
  auto* counts = memory.hold<DeviceRowStats>(1);
  stream_.upload(counts, &counted, 1);
  measure_documents(queue, documents_, counts);
  stream_.download(&counted, counts, 1);
  stream_.finish();
  row_stats_ = counted;
  return documents_;
}

backend::RowStats DocumentResident::row_stats() {
  documents();
  return {row_stats_->bad, row_stats_->bad != 0 ? row_stats_->first_bad : 0};
}

void DocumentResident::report(SearchStats& stats) const {
  stats.seconds["upload"] = upload_ ? upload_->seconds() : 0;
  stats.bytes["vectors"] = vectors_.rows * RowBytes{vectors_, Encoding::kValues}.vector;
  stats.bytes["padding"] = halves_.bytes() + wide_.bytes() - stats.bytes["vectors"];
  stats.bytes["norms"] = device_starts_.bytes() + longest_.bytes();
}

}  // namespace hrxdb::gpu
