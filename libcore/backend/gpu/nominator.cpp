// The GPU's Nominator. The device holds only a sketch, and finds candidates for the host to score exactly.
#include <algorithm>

#include "backend/gpu/backend.h"
#include "backend/gpu/host_scanner.h"
#include "backend/gpu/resident.h"

namespace hrxdb::gpu {
namespace {

class GpuNominator final : public backend::Nominator {
 public:
  // `spare_bytes` first hold each window of rows while it is encoded, and then serve as the workspace.
  GpuNominator(const backend::Source& source, Encoding sketch, int ordinal, const DeviceOptions& options,
               std::uint64_t spare_bytes)
      : shape_{rows_shape(source)},
        scanner_{ordinal, options, std::min(spare_bytes, kAmpleWorkspaceBytes)},
        sketch_{
            sketch_in_windows(source, sketch, scanner_.stream(), ordinal, options, spare_bytes, row_stats_)},
        seconds_{stopwatch_.seconds()} {}

  void nominate(const backend::Batch& batch, backend::HitLists lists, std::span<float> ceilings) override {
    for (std::size_t first = 0; first < batch.count;) {
      const Search search = queue_pass(batch, first);
      scanner_.collect(search, Metric::kInnerProduct, lists.from(first, batch.k));
      for (std::size_t i = 0; i < search.query_count; ++i, ++first) {
        ceilings[first] = header_of(search, i).survivors == kAbandoned ? kernels::kInfinity
                                                                       : ceiling_of(lists, first, batch.k);
      }
    }
  }

  [[nodiscard]] backend::RowStats row_stats() const override { return row_stats_; }

  void report(SearchStats& stats) const override {
    scanner_.report(stats);
    stats.seconds["sketch"] += seconds_;
    stats.bytes["sketch"] += sketch_.bytes();
  }

 private:
  Search queue_pass(const backend::Batch& batch, std::size_t first) {
    const auto survivors = static_cast<double>(batch.k);
    Search search =
        scanner_.begin_pass(batch, first, {shape_, sketch_.encoded(), survivors, sketch_.basis()});
    scanner_.cover(batch.excluded, search, search.end_tile());
    scanner_.run_rounds(search, survivors, search.first_tile(), search.end_tile());
    scanner_.close(search);
    return search;
  }

  const Rows shape_;
  HostScanner scanner_;
  backend::RowStats row_stats_;
  const Stopwatch stopwatch_;
  const DeviceSketch sketch_;
  const double seconds_;
};

}  // namespace

std::unique_ptr<backend::Nominator> GpuBackend::load_sketch(const backend::Source& source, Encoding sketch,
                                                            int ordinal, const DeviceOptions& options) {
  const std::uint64_t sketch_bytes = source.rows * sketch_row_bytes(rows_shape(source), sketch);
  return std::make_unique<GpuNominator>(source, sketch, ordinal, options,
                                        options.memory_bytes - sketch_bytes);
}

}  // namespace hrxdb::gpu
