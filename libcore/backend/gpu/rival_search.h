// Labels rows for k-means by a scan of their heads, as kernels/gpu/rivals.h describes.
//
// The head is built if the assignments to come will repay it. If the rows then have too many rivals, it is
// set aside until only half as many rows change cluster, as rivals become fewer while the centroids settle.
#pragma once

#include <cstdint>
#include <optional>

#include "backend/gpu/resident.h"
#include "backend/gpu/scans.h"
#include "backend/gpu/workspace.h"
#include "kernels/gpu/rivals.h"

namespace hrxdb::gpu {

// How far a k-means has come.
struct ClusteringProgress {
  std::uint64_t moved = 0;  // The rows that changed cluster in the last assignment.
  std::uint32_t assignments_to_come = 0;
};

class RivalSearch {
 public:
  // The first three must outlive it. It takes at most `spare_bytes` of the device's memory.
  RivalSearch(GpuResident& resident, const ScanChoice& scans, const Stream& stream,
              const DeviceOptions& options, std::uint64_t spare_bytes);

  // Starts an assignment to the job's centroids, which are prepared. Their number never changes.
  void begin(const Assign& job, ClusteringProgress progress);
  // Whether label() may be called.
  [[nodiscard]] bool is_in_use() const { return is_in_use_; }
  // The most rows to give it. The first passes are short, as a head that prunes badly makes them very slow.
  [[nodiscard]] std::uint32_t most_pass_rows() const;
  // Queues the labelling of one pass, whose last labels the job has. It waits for the scan, and returns false
  // if that found too many rivals to keep.
  bool label(const Assign& job);

 private:
  [[nodiscard]] double seconds_saved(double rows, double rivals) const;
  [[nodiscard]] bool repays(std::uint32_t assignments) const;
  bool build();
  void take_arrays(Arena& arena);

  GpuResident& resident_;
  const ScanChoice& scans_;
  const Stream& stream_;
  const Parallel parallel_;
  const GpuSchedule schedule_;
  const std::uint64_t spare_bytes_;

  std::optional<Encoding> head_;  // None once it is clear that there will be none.
  std::optional<DeviceSketch> sketch_;
  DeviceBuffer memory_;
  Rivals rivals_;

  bool is_in_use_ = false;
  ClusteringProgress progress_;
  std::uint64_t most_moved_ = UINT64_MAX;  // The head is used only if no more rows than this have moved.
  std::uint64_t proven_rows_ = 0;          // Labelled since it was last set aside.
  double credit_seconds_ = 0;              // What it may still lose in this assignment.
};

}  // namespace hrxdb::gpu
