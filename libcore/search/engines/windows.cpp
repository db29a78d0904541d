// The engine for a corpus that is too large for its device. It streams the rows through in windows.
//
// Passes alternate between forwards and backwards, so that each starts with the two windows that are still
// loaded. A pass reads the same bytes however many queries share it, so batches should be as large as
// possible.
#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "base/allowance.h"
#include "io/read_ahead.h"
#include "search/engines/engines.h"
#include "search/engines/scan_checkpoint.h"
#include "search/engines/sharded.h"

namespace hrxdb::engines {
namespace {

// A pass costs the same reading however many queries share it, so the more the better.
constexpr std::size_t kEndlessBatch = std::size_t{1} << 24;

class WindowedEngine final : public ShardedEngine {
 public:
  WindowedEngine(const backend::Source& source, Device device, std::uint64_t window_rows,
                 DeviceOptions options)
      : ShardedEngine{source, options.threads},
        source_{source},
        device_{std::move(device)},
        window_rows_{window_rows},
        options_{std::move(options)},
        batch_bytes_{std::bit_floor(std::min(options_.memory_bytes / 8, available_memory_bytes() / 32))} {
    // Do not use stored sketches, which would have to be read as well as the rows. A GPU needs no sketch at
    // all, because the upload takes longer than the scan.
    source_.sketches.clear();
    options_.sketch = device_.is_cpu() && options_.sketch != Sketch::kNone ? Sketch::kAuto : Sketch::kNone;
    options_.expected_queries = 0;
    // Report an invalid schedule now, rather than at the first search.
    load(0).resident->make_engine(options_);
  }

  void search(const backend::Batch& batch, backend::HitLists lists) override {
    if (batch.journal == nullptr) return ShardedEngine::search(batch, lists);
    BestLists best{batch, lists};
    ScanCheckpoint checkpoint{batch, source_, window_rows_, lists, best};
    backend::Batch rest = batch;
    rest.rows = checkpoint.left();
    search_into(rest, best,
                [&](Shard& window) { checkpoint.advance(window.rows(), window.engine().row_stats()); });
    if ((batch.rows & RowRange{0, source_.rows}).size() == source_.rows)
      set_row_stats(checkpoint.row_stats());
  }

  void reserve(std::size_t /*query_count*/, std::uint64_t /*k*/) override {}
  [[nodiscard]] std::size_t preferred_batch() const override { return kEndlessBatch; }
  [[nodiscard]] bool is_streamed() const override { return true; }
  [[nodiscard]] std::size_t batch_bytes() const override {
    return std::max(batch_bytes_, ShardedEngine::batch_bytes());
  }

  void report(SearchStats& stats) const override {
    add_stats(stats, stats_);
    stats.rows_rescored += stats_of(inner()).rows_rescored;
  }

 private:
  struct Window {
    RowRange rows;
    std::unique_ptr<ReadAhead> pages;
    std::shared_ptr<backend::Resident> resident;
  };

  void for_each_shard(RowRange wanted, const Visit& visit) override {
    const RowRange rows = wanted & RowRange{0, source_.rows};
    if (rows.empty()) return;
    const std::uint64_t first = rows.begin / window_rows_;
    const std::uint64_t count = (rows.end - 1) / window_rows_ - first + 1;
    const bool backwards = !loaded_.contains(first) && loaded_.contains(first + count - 1);
    const auto index_of = [&](std::uint64_t step) { return first + (backwards ? count - 1 - step : step); };

    for (std::uint64_t step = 0; step < count; ++step) {
      const std::uint64_t index = index_of(step);
      // At the last window, keep the one before it loaded, because the next pass needs that one second.
      const std::uint64_t next =
          index_of(step + 1 < count ? step + 1 : step - std::min<std::uint64_t>(step, 1));
      std::erase_if(loaded_, [&](const auto& entry) { return entry.first != index && entry.first != next; });
      const Window& window = load(index);
      // Finish reading this window before starting on the next, so that the disk does not seek between the
      // two.
      if (window.pages && !loaded_.contains(next)) window.pages->wait();
      load(next);
      Shard shard{window.rows, window.resident->make_engine(options_)};
      visit(shard);
      record(stats_of(shard.engine()));
    }
  }

  const Window& load(std::uint64_t index) {
    if (const auto found = loaded_.find(index); found != loaded_.end()) return found->second;
    const RowRange rows =
        RowRange{index * window_rows_, (index + 1) * window_rows_} & RowRange{0, source_.rows};
    backend::Source slice = source_.slice(rows);
    auto pages = device_.is_cpu() ? std::make_unique<ReadAhead>(slice.stored_values()) : nullptr;
    return loaded_[index] = {rows, std::move(pages),
                             device_.backend->load(std::move(slice), device_.ordinal, options_)};
  }

  // Adds a window's statistics. Times are summed. Bytes are the peak, including the other loaded window's
  // rows.
  void record(SearchStats window) {
    for (const char* purpose : {"vectors", "padding", "norms"}) window.bytes[purpose] *= loaded_.size();
    add_peak_stats(stats_, std::move(window));
  }

  backend::Source source_;
  Device device_;
  std::uint64_t window_rows_;
  DeviceOptions options_;
  std::size_t batch_bytes_;  // A power of two, so that a resumed job makes the same batches.
  std::shared_ptr<void> recycling_ = device_.backend->recycle_memory(device_.ordinal);
  std::map<std::uint64_t, Window> loaded_;
  SearchStats stats_;
};

}  // namespace

EnginePtr in_windows(const backend::Source& source, const Device& device, std::uint64_t window_rows,
                     const DeviceOptions& options) {
  return std::make_unique<WindowedEngine>(source, device, window_rows, options);
}

}  // namespace hrxdb::engines
