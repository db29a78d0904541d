// Finds the lists that each query of a flat index probes. The results never leave the device.
#pragma once

#include <cstdint>
#include <span>

#include "backend/gpu/resident.h"
#include "backend/gpu/scanner.h"

namespace hrxdb::gpu {

class ListRouter {
 public:
  // The centroids and the scanner must outlive it.
  ListRouter(std::span<const float> centroids, std::uint32_t dims, Scanner& scanner, int ordinal,
             const DeviceOptions& options, std::uint64_t workspace_bytes);

  // Queues the work for a search that has been started.
  Probing route(const Search& queries, std::uint32_t probes_each);

  [[nodiscard]] std::size_t index_bytes() const { return centroids_.bytes(); }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.bytes() + nearest_.bytes(); }

 private:
  // For as many of the queries as the workspace holds.
  Search lay_out(std::uint32_t query_count);

  Scanner& scanner_;
  const std::uint64_t workspace_bytes_;
  GpuResident centroids_;
  double longest_centroid_ = 0;
  CoeffsCache coeffs_;
  DeviceBuffer workspace_, nearest_;
};

}  // namespace hrxdb::gpu
