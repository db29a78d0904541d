// The engine for selective filters. If a filter leaves few rows, it copies them and searches the copy, so
// that the cost depends only on the rows that are left.
#include <algorithm>
#include <utility>

#include "backend/break_even.h"
#include "backend/engine.h"
#include "base/allowance.h"
#include "base/thread_pool.h"
#include "kernels/cpu/primitives.h"
#include "search/engines/engines.h"

namespace hrxdb::engines {
namespace {

using backend::Batch;
using backend::Source;

constexpr double kLargestShare = 0.25;
constexpr double kCopyBytesPerSecond = 4e9;

class CompactingEngine final : public ForwardingEngine {
 public:
  CompactingEngine(Source source, EnginePtr whole, Device device, DeviceOptions options)
      : ForwardingEngine{std::move(whole)},
        source_{std::move(source)},
        device_{std::move(device)},
        options_{std::move(options)},
        parallel_{options_.threads} {}

  void search(const Batch& batch, backend::HitLists lists) override {
    used_copy_ = has_copy_for(batch);
    try {
      if (used_copy_) filter_.engine->search(unfiltered(batch), lists);
    } catch (const backend::OutOfMemory&) {
      give_up();
    }
    if (used_copy_) return;
    inner().search(batch, lists);
    // Streaming a row is about as slow as copying it, so count the excluded rows as time that a copy would
    // have saved. The first full pass is needed anyway, to collect the RowStats.
    if (batch.excluded.bitmap() && inner().is_streamed()) {
      filter_.copying.add(copy_seconds(excluded_rows(batch)));
    }
  }

  backend::Benchmarks benchmarks() override {
    backend::Benchmarks own = inner().benchmarks();
    own.time_scan = [this](const Batch& batch) {
      if (!has_copy_for(batch)) return inner().benchmarks().time_scan(batch);
      return filter_.engine->benchmarks().time_scan(unfiltered(batch));
    };
    return own;
  }

  void report(SearchStats& stats) const override {
    SearchStats copy = filter_.engine ? stats_of(*filter_.engine) : SearchStats{};
    if (!used_copy_) copy.kernel.clear();
    std::uint64_t copy_bytes = 0;
    for (const auto& [purpose, bytes] : std::exchange(copy.bytes, {})) copy_bytes += bytes;
    if (copy_bytes > 0) copy.bytes["filter"] = copy_bytes;
    add_stats(stats, stats_of(inner()));
    add_stats(stats, copy);
  }

 private:
  struct Filter {
    RowSet excluded;
    RowSet eligible;  // Empty if no copy is to be made.
    std::uint64_t count = 0;
    backend::BreakEven copying;
    EnginePtr engine;
  };

  // A copy is made once it would have saved more time than making it takes.
  bool has_copy_for(const Batch& batch) {
    if (!batch.excluded.bitmap()) return false;
    if (batch.excluded.bitmap() != filter_.excluded.bitmap()) adopt(batch.excluded);
    if (!filter_.eligible.bitmap()) return filter_.engine != nullptr;

    const double saving =
        device_.speed.pass_seconds(excluded_rows(batch), source_.dims, static_cast<double>(batch.count));
    const double cost = device_.speed.load_seconds + copy_seconds(static_cast<double>(filter_.count));
    if (!filter_.copying.pays(saving, cost)) return false;
    try {
      make_copy();
    } catch (const backend::OutOfMemory&) {
      give_up();
    }
    return filter_.engine != nullptr;
  }

  [[nodiscard]] double share() const {
    return static_cast<double>(filter_.count) / static_cast<double>(source_.rows);
  }

  // About how many rows of the batch's range the filter excludes.
  [[nodiscard]] double excluded_rows(const Batch& batch) const {
    return static_cast<double>((batch.rows & RowRange{0, source_.rows}).size()) * (1 - share());
  }

  [[nodiscard]] double copy_seconds(double rows) const {
    return rows * static_cast<double>(row_bytes_) / kCopyBytesPerSecond;
  }

  void adopt(const RowSet& excluded) {
    filter_ = {excluded};
    const double most_excluded = static_cast<double>(excluded.bitmap()->size()) * 64;
    if (most_excluded < (1 - kLargestShare) * static_cast<double>(source_.rows)) return;
    filter_.eligible = excluded.complement(source_.rows);
    filter_.count = filter_.eligible.count();
    if (filter_.count == 0 || share() > kLargestShare) filter_.eligible = {};
  }

  void make_copy() {
    const RowSet eligible = std::exchange(filter_.eligible, {});
    const backend::Footprint footprint = device_.backend->footprint(source_, options_);
    const std::uint64_t bytes =
        filter_.count * (std::max<std::uint64_t>(footprint.row_bytes, row_bytes_) + sizeof(std::uint64_t));
    if (bytes > available_memory_bytes() / 8) return;
    DeviceOptions options = options_;
    if (options.sketch != Sketch::kNone) options.sketch = Sketch::kAuto;
    if (options.memory_bytes != 0) {
      if (2 * bytes + footprint.least_workspace_bytes > options.memory_bytes) return;
      options.memory_bytes -= bytes;
    }
    std::vector<std::uint64_t> rows(filter_.count);
    kernels::cpu::compact(parallel_, kernels::positions<std::uint64_t>(source_.rows),
                          eligible.bitmap()->data(), rows.data());
    EnginePtr copy =
        device_.backend->load(source_.copy(rows, parallel_), device_.ordinal, options)->make_engine(options);
    filter_.engine = of_subset(source_, std::move(rows), std::move(copy), options_.threads);
  }

  void give_up() {
    filter_ = {filter_.excluded};
    used_copy_ = false;
  }

  // The copy has none of the excluded rows.
  static Batch unfiltered(Batch batch) {
    batch.excluded = {};
    return batch;
  }

  Source source_;
  Device device_;
  DeviceOptions options_;
  Parallel parallel_;
  std::size_t row_bytes_ = source_.row_bytes();
  Filter filter_;  // The filter of the latest batch that had one.
  bool used_copy_ = false;
};

}  // namespace

EnginePtr compacting(const Source& source, EnginePtr whole, const Device& device,
                     const DeviceOptions& options) {
  return std::make_unique<CompactingEngine>(source, std::move(whole), device, options);
}

}  // namespace hrxdb::engines
