// The table of GPU scans. A scan estimates the scores of many rows; each entry is another way of doing so.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <vector>

#include "backend/gpu/resources.h"
#include "hrxdb/error.h"
#include "kernels/gpu/assign.h"
#include "kernels/gpu/cells.h"
#include "kernels/gpu/documents.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

struct GpuScan {
  std::string_view name;  // As a schedule and the statistics have it.
  bool (*is_present)();   // On the current device, in this build.
  Launched (*search)(Queue, const Search&, Round, ScanShape);
  void (*assign)(Queue, const Assign&);  // For k-means. Null if the scan is not a matrix product.
  // It has a kernel for each power of two between these: the queries that one block takes.
  std::uint32_t smallest_group;
  std::uint32_t largest_group;
  bool (*reads)(Encoding);  // Whether it has kernels for that encoding.
  bool uses_matrix_cores = false;
  CellScans (*cell_scans)() = nullptr;                             // Null if it cannot gather rows.
  void (*scan_documents)(Queue, const DocumentSearch&) = nullptr;  // For MaxSim. Null if it is not tiled.
  std::uint32_t most_document_dims = kMaxDims;

  [[nodiscard]] bool is_tiled() const { return assign != nullptr; }
};

// The scans that the current device has, slowest for a batch first. Every device has "rows" and "plain".
std::vector<const GpuScan*> present_scans();

// One of the kernels that a scan is compiled to.
struct ScanKernel {
  const GpuScan* scan = nullptr;
  Encoding encoding = Encoding::kValues;
  std::uint32_t group = 0;  // The queries that a block takes.
  bool assigns = false;     // Whether it is the one for k-means.
  bool prefilters = false;

  auto operator<=>(const ScanKernel&) const = default;
};

// Runs the kernel on one tile of awkward vectors, and waits. False unless every product comes back, in its
// place and within the error that the bounds allow for.
bool keeps_its_bound(const ScanKernel& kernel, const Stream& stream);

// Chooses the scan for each search. The first use of a kernel in a process checks it on `stream`, and waits.
// If the check fails, another scan takes over, with one warning. If none is left, that is a device error.
class ScanChoice {
 public:
  // For the current device. `wanted` is the schedule's scan, or null to choose.
  ScanChoice(int ordinal, const GpuScan* wanted, WarningHandler on_warning);

  // Throws if the device lacks the schedule's scan.
  void expect_wanted_scan() const;

  const GpuScan& for_search(Encoding encoding, std::uint32_t query_count, ScanShape shape,
                            const Stream& stream) const;
  // The quickest tiled scan, up to the schedule's.
  const GpuScan& for_assigning(const Stream& stream) const;
  // Likewise, for cells.
  [[nodiscard]] CellScans for_cells(Encoding encoding, const Stream& stream) const;
  // Likewise, for documents.
  const GpuScan& for_documents(std::uint32_t dims, const Stream& stream) const;

  [[nodiscard]] const std::vector<const GpuScan*>& present() const { return present_; }

 private:
  template <typename KernelOf>
  const GpuScan& first_that_passes(const GpuScan* first, const Stream& stream, KernelOf kernel_of) const;
  [[nodiscard]] bool passes_check(const ScanKernel& kernel, const Stream& stream) const;

  int ordinal_;
  const GpuScan* wanted_;
  WarningHandler warn_;
  std::vector<const GpuScan*> present_ = present_scans();
};

// The settings of a GPU's schedule. A number that is 0 is chosen automatically.
struct GpuSchedule {
  // Reads DeviceOptions::schedule, in which each member has its own name.
  static GpuSchedule parse(std::string_view schedule);

  const GpuScan* scan = nullptr;  // Null to choose.
  ScanShape shape;
  bool in_place = false;         // Read the host's rows where they lie, in place of an upload.
  std::uint32_t growth = 0;      // How many times more rows each round has seen than the last.
  std::uint32_t first_rows = 0;  // The most rows in the first round.
  std::uint32_t seed_rows = 0;   // The size of the sample for seeds. Too small a one leaves them out.
  std::uint32_t head = 0;        // The length of a head that every search must scan.
  bool free_heads = false;  // A join takes its heads to cost nothing to build, and so tries each at once.
  // How many rows a search must have scanned for each of its k hits, for a round to use the prefilter.
  std::uint32_t prefilter = 0;
  std::uint32_t picks = 0;            // The candidates that each round rescores, if more than k.
  std::uint32_t candidate_slots = 0;  // For each query.
  std::uint32_t chunk_rows = 0;  // Rows in each copy of the upload, and the least that are scanned at once.
};

}  // namespace hrxdb::gpu
