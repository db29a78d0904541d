// Scans a sketch whose rows' values stay on the host.
#include "backend/gpu/nominator.h"

#include <algorithm>
#include <utility>

#include "backend/gpu/host_scanner.h"
#include "base/axis.h"

namespace hrxdb::gpu {
namespace {

class Nominator final : public backend::Nominator {
 public:
  // `spare_bytes` serve first for the rows on their way through, and then as the workspace.
  Nominator(const backend::Source& source, unsigned bits, int ordinal, const DeviceOptions& options,
            std::uint64_t spare_bytes)
      : shape_{rows_shape(source)},
        scanner_{ordinal, options, std::min(spare_bytes, kAmpleWorkspaceBytes)},
        sketch_{find_axis(source.segments, source.dims), shape_, bits, scanner_.stream()} {
    const Stopwatch stopwatch;
    const std::shared_ptr<void> recycling = recycle_blocks(ordinal);
    const std::uint64_t window_rows =
        std::max<std::uint64_t>(std::min(spare_bytes, kAmpleWorkspaceBytes) /
                                    RowBytes{source, backend::Form::kNumbers}.total() / kTileRows,
                                1) *
        kTileRows;
    for (std::uint64_t first = 0; first < source.rows; first += window_rows) {
      Resident window{source.slice({first, first + window_rows}), backend::Form::kNumbers, ordinal, options};
      census_.add(window.census(), first);
      sketch_.encode(window.rows(), first, scanner_.stream());
    }
    seconds_ = stopwatch.seconds();
  }

  void nominate(const backend::Batch& batch, backend::HitLists lists, std::span<float> ceilings) override {
    for (std::size_t first = 0; first < batch.count;) {
      const Search search = queue_pass(batch, first);
      scanner_.collect(search, Metric::kInnerProduct, lists.from(first, batch.k));
      for (std::size_t i = 0; i < search.query_count; ++i, ++first) {
        ceilings[first] = header_of(search, i).survivors == kOverflowed ? kernels::kInfinity
                          : lists.counts[first] == batch.k ? lists.hits[(first + 1) * batch.k - 1].score
                                                           : -kernels::kInfinity;
      }
    }
  }

  [[nodiscard]] backend::Census census() const override { return census_; }

  void report(SearchStats& stats) const override {
    scanner_.report(stats);
    stats.seconds["sketch"] += seconds_;
    stats.bytes["sketch"] += sketch_.bytes();
  }

 private:
  Search queue_pass(const backend::Batch& batch, std::size_t first) {
    const auto survivors = static_cast<double>(batch.k);
    Search search = scanner_.begin_pass(batch, first, {shape_, sketch_.image(), survivors, sketch_.axis()});
    const Queue queue = scanner_.stream().enter();
    scanner_.cover(batch.excluded, search, search.end_tile());
    for (const Round& round : scanner_.plan(search, survivors, search.first_tile(), search.end_tile())) {
      scanner_.scan(search, round);
      shortlist_candidates(queue, search);
    }
    close_shortlists(queue, search);
    scanner_.sort(search);
    return search;
  }

  const Rows shape_;
  HostScanner scanner_;
  DeviceSketch sketch_;
  backend::Census census_;
  double seconds_ = 0;
};

}  // namespace

std::unique_ptr<backend::Nominator> make_nominator(const backend::Source& source, unsigned bits, int ordinal,
                                                   const DeviceOptions& options) {
  const std::uint64_t sketch_bytes = source.rows * sketch_row_bytes(rows_shape(source), bits);
  return std::make_unique<Nominator>(source, bits, ordinal, options, options.memory_bytes - sketch_bytes);
}

}  // namespace hrxdb::gpu
