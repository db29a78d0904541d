// What the CPU's two engines share. One scans numbers (engine.cpp), and the other packed bits
// (bit_engine.cpp).
#pragma once

#include "backend/cpu/backend.h"
#include "backend/cpu/selection.h"
#include "backend/segments.h"
#include "base/stopwatch.h"

namespace hrxdb::backend::cpu {

class TileEngine : public Engine {
 public:
  TileEngine(std::shared_ptr<CpuResident> resident, const DeviceOptions& options)
      : resident_{std::move(resident)}, plan_{source_.dims, options} {}

  void gather(std::span<const std::uint64_t> rows, std::span<float> values) final {
    source_.gather(rows, values);
  }
  [[nodiscard]] std::size_t preferred_batch() const final { return plan_.pass_queries; }

  Benchmarks benchmarks() final {
    const auto time_read_control = [this] {
      const Stopwatch watch;
      read_every_row();
      return watch.seconds();
    };
    // A CPU rescores and selects while it scans, so the time includes those.
    const auto time_scan = [this](const Batch& batch) {
      std::vector<Hit> hits(batch.count * batch.k);
      std::vector<std::uint64_t> counts(batch.count);
      const double before = scan_seconds_;
      search(batch, {hits, counts});
      return scan_seconds_ - before;
    };
    return {time_read_control, time_scan, [this](std::size_t count) { return plan_.variations(count); }};
  }

 protected:
  // Makes a scan's loads, and computes nothing.
  virtual void read_every_row() = 0;

  [[nodiscard]] RowRange all_rows() const { return {0, source_.rows}; }

  const std::shared_ptr<CpuResident> resident_;
  const Source& source_ = resident_->source;
  const Segments segments_{source_.segments};
  const Plan plan_;
  Parallel parallel_{plan_.threads};
  Selection selection_;
  VoteMasks vote_masks_;
  double scan_seconds_ = 0;
};

}  // namespace hrxdb::backend::cpu
