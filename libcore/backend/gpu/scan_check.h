// The check that each kernel of a scan must pass on a device before a process relies on it.
#pragma once

#include <compare>
#include <cstdint>

#include "backend/gpu/resources.h"
#include "backend/gpu/scans.h"

namespace hrxdb::gpu {

// One of the kernels that a scan is compiled to.
struct ScanKernel {
  const Scan* scan = nullptr;
  unsigned bits = 16;       // Of the image that it reads.
  std::uint32_t group = 0;  // The queries that a block takes.
  bool assigns = false;     // Whether it is the one for k-means.

  auto operator<=>(const ScanKernel&) const = default;
};

// Runs the kernel on one tile of awkward vectors, and waits. False unless every product comes back, in its
// place and within the error that the bounds allow for.
bool keeps_its_bound(const ScanKernel& kernel, const Stream& stream);

}  // namespace hrxdb::gpu
