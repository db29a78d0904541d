#include "search/engines/budget.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"

namespace hrxdb::engines {
namespace {

// A CPU is taken to have this much, as asking takes a good share of a small job's time.
constexpr std::uint64_t kModestBytes = 64 << 20;
constexpr std::uint64_t kUsefulWorkspaceBytes = 256 << 20;

}  // namespace

Budget::Budget(const backend::Source& source, const Device& device, const DeviceOptions& options,
               std::uint64_t sharers)
    : footprint{device.backend->footprint(source, options)}, bytes{options.memory_bytes} {
  const std::uint64_t rows_bytes = source.rows * footprint.row_bytes;
  if (bytes == 0) {
    const bool modest = device.is_cpu() && rows_bytes <= kModestBytes;
    // Rows that another searcher has loaded are no longer among the free bytes.
    bytes = modest ? 4 * kModestBytes
                   : device.backend->free_bytes(device.ordinal) / 16 * 15 / sharers +
                         (device.holds(source) ? rows_bytes : 0);
  } else {
    copy_bytes = std::max<std::uint64_t>(bytes / 16, 1);
    if (copy_bytes >= footprint.least_workspace_bytes) bytes -= copy_bytes;  // Or else no copy will fit.
  }
  const std::uint64_t needed = footprint.least_workspace_bytes * (footprint.row_bytes != 0 ? 4 : 1);
  if (bytes >= needed || holds(source.rows)) return;
  if (options.memory_bytes == 0) {
    throw device_error(fmt::format("{}: {} bytes are free, but a search of {} dimensions needs {}",
                                   device.name, bytes, source.dims, needed),
                       device.is_cpu() ? "" : "free the GPU, or use `device` cpu");
  }
  throw usage_error(fmt::format("the memory budget is {} bytes, but a search of {} dimensions needs {}",
                                bytes, source.dims, needed));
}

bool Budget::holds(std::uint64_t rows) const {
  const std::uint64_t workspace =
      std::max(footprint.least_workspace_bytes, std::min(quarter(), kUsefulWorkspaceBytes));
  return rows <= footprint.most_rows && rows * footprint.row_bytes + workspace <= bytes;
}

bool Budget::holds_sketch(std::uint64_t rows, unsigned bits) const {
  const std::uint64_t row_bytes = footprint.sketch_row_bytes[bits / 8];
  const std::uint64_t workspace = std::max(footprint.least_workspace_bytes, bytes / 32);
  return row_bytes != 0 && rows <= footprint.most_rows && rows * row_bytes + workspace <= bytes;
}

}  // namespace hrxdb::engines
