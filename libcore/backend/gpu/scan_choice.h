// Chooses the scan for each search, and lets no kernel of a scan run before it has passed its check.
//
// Exact results rest on each scan keeping its error bound. Makers say little of how matrix cores round, and
// most chips and compilers have never run these kernels, so none is taken on trust.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/gpu/resources.h"
#include "backend/gpu/scan_check.h"
#include "backend/gpu/scans.h"
#include "hrxdb/error.h"

namespace hrxdb::gpu {

// The first use of a kernel in a process checks it on `stream`, and waits. If the check fails, another
// scan takes over, with one warning. If none is left, that is a device error.
class ScanChoice {
 public:
  // For the current device. `wanted` is the schedule's scan, or null to choose.
  ScanChoice(int ordinal, const Scan* wanted, WarningHandler on_warning);

  // Throws if the device lacks the schedule's scan.
  void expect_wanted_scan() const;

  // `group` is ScanShape::group.
  const Scan& for_search(unsigned bits, std::uint32_t query_count, std::uint32_t group,
                         const Stream& stream) const;
  // The quickest tiled scan, up to the schedule's.
  const Scan& for_assigning(const Stream& stream) const;

  [[nodiscard]] const std::vector<const Scan*>& present() const { return present_; }

 private:
  template <typename KernelOf>
  const Scan& first_sound(const Scan* first, const Stream& stream, KernelOf kernel_of) const;
  [[nodiscard]] bool is_sound(const ScanKernel& kernel, const Stream& stream) const;

  int ordinal_;
  const Scan* wanted_;
  WarningHandler warn_;
  std::vector<const Scan*> present_ = present_scans();
};

}  // namespace hrxdb::gpu
