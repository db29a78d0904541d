// What the search layer asks of a device.
//
//   Backend ──load──▶ Resident (the rows on one device, shared) ──make_engine──▶ Engine (one for each thread)
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/row_block.h"
#include "hrxdb/device_options.h"
#include "hrxdb/row_set.h"
#include "hrxdb/types.h"
#include "kernels/contract/key.h"
#include "kernels/contract/vote.h"
#include "kernels/cpu/codes.h"

namespace hrxdb {
class Journal;
}

namespace hrxdb::backend {

// A corpus as a back end sees it. Rows are numbered across the segments, whose types may differ.
struct Source {
  std::vector<RowBlock> segments;
  std::uint64_t rows = 0;  // At least 1.
  std::uint32_t dims = 0;
  std::shared_ptr<const void> owner;                // Keeps the segments' memory alive.
  std::vector<kernels::cpu::SketchViews> sketches;  // Those that each segment's file holds.
  // Only for the codes of a binary index, whose one segment is their first tier. Their Hamming score is
  // then the tiered distance of contract/bits.h.
  std::vector<RowBlock> later_tiers;
  std::uint64_t first_row = 0;  // Of a slice, among all the rows of its owner.

  // Some of the rows, numbered from 0.
  [[nodiscard]] Source slice(RowRange range) const;
  // As Engine::gather.
  void gather(std::span<const std::uint64_t> wanted, std::span<float> values) const;
};

// Queries that have been checked: finite, not zero under the cosine metrics, and bytes under Hamming.
//
// A row is eligible unless it is excluded or out of range, holds NaN or infinity, or is zero under the cosine
// metrics. It is a hit only if its score is also within the query's bounds.
struct Batch {
  const float* queries = nullptr;  // count x dims.
  std::size_t count = 0;           // At least 1; the engine splits what its workspace cannot hold.
  Metric metric = Metric::kCosine;
  std::uint64_t k = 0;  // From 1 to the number of rows.
  RowSet excluded;
  RowRange rows;
  const ScoreBounds* bounds = nullptr;  // One for each query, or null.
  Journal* journal = nullptr;           // Where a search that streams may keep its progress.

  [[nodiscard]] Batch part(std::size_t first, std::size_t length, std::uint32_t dims) const {
    Batch some = *this;
    some.queries += first * dims;
    some.count = length;
    if (bounds != nullptr) some.bounds += first;
    return some;
  }
  [[nodiscard]] kernels::Band band(std::size_t query) const {
    return kernels::band_of(metric, bounds != nullptr ? bounds[query] : ScoreBounds{});
  }
};

// Query q's hits go to hits[q * k] onwards, best first, and their number to counts[q].
// A score too large for FP32 is ranked and returned as an infinity.
struct HitLists {
  std::span<Hit> hits;
  std::span<std::uint64_t> counts;

  // Those of the queries from `first` on.
  [[nodiscard]] HitLists from(std::size_t first, std::uint64_t k) const {
    return {hits.subspan(first * k), counts.subspan(first)};
  }
};

// Rows to score: query q's are rows[starts[q]] to rows[starts[q + 1] - 1], in any order.
struct RowLists {
  std::span<const std::size_t> starts;
  std::span<const std::uint64_t> rows;
};

// Each query of a batch votes, for its family, for every row that is a hit.
struct Poll {
  std::span<const std::uint8_t> families;  // Of each query; under kMaxFamilies.
  unsigned min_votes = 1;                  // How many families a row needs; at least 1.
};

// The bad and zero rows of the whole corpus, ineligible ones too. They are found as a by-product of the
// first search, so that opening a corpus never has to read it.
struct Census {
  std::uint64_t bad_rows = 0;  // With NaN or infinity.
  std::uint64_t first_bad_row = 0;
  std::uint64_t zero_rows = 0;

  // Counts in a part of the corpus, which starts at `first_row`.
  void add(const Census& part, std::uint64_t first_row = 0) {
    if (part.bad_rows > 0 && (bad_rows == 0 || first_row + part.first_bad_row < first_bad_row)) {
      first_bad_row = first_row + part.first_bad_row;
    }
    bad_rows += part.bad_rows;
    zero_rows += part.zero_rows;
  }
};

// What each thread or block of a GPU kernel takes.
struct KernelResources {
  unsigned registers = 0;
  std::size_t shared_bytes = 0;
  std::size_t spill_bytes = 0;
};

inline constexpr std::size_t kBatchBytes = 32 << 20;

class Engine {
 public:
  virtual ~Engine() = default;

  virtual void reserve(std::size_t query_count, std::uint64_t k) = 0;
  virtual void search(const Batch& batch, HitLists lists) = 0;
  // Writes count x rows exact scores, with NaN for rows that are not eligible. Ignores k and the bounds.
  virtual void score_all(const Batch& batch, std::span<float> scores) = 0;
  // Writes each listed row's exact score, or NaN if it has none. Heeds only the batch's queries and metric.
  virtual void score_rows(const Batch& batch, RowLists lists, std::span<float> scores) = 0;
  // Appends the rows with enough votes, in order. k is only a guess of each query's hits. Takes memory for
  // each row of the batch's range, and none for hits. An engine that is not exact throws.
  virtual void vote(const Batch& batch, const Poll& poll, std::vector<kernels::Votes>& votes);
  // The rows are in range.
  virtual void gather(std::span<const std::uint64_t> rows, std::span<float> values) = 0;

  // Costs a pass over the rows, unless a search has already made one.
  [[nodiscard]] virtual Census census() = 0;
  // The batch size past which throughput no longer improves.
  [[nodiscard]] virtual std::size_t preferred_batch() const = 0;
  // What the host may spend on the queries of a batch, and as much again on their hits.
  [[nodiscard]] virtual std::size_t batch_bytes() const { return kBatchBytes; }
  // Whether each search loads the rows anew, which costs more than any depth.
  [[nodiscard]] virtual bool is_streamed() const { return false; }
  // Fills in the kernel, the rows rescored, and the engine's own phases and bytes.
  virtual void report(SearchStats& stats) const = 0;

  // For benchmarks: seconds to make the FP16 scan's loads of every row, with no scoring.
  virtual double time_read_control() = 0;
  // For benchmarks: seconds that a search of the batch spends scanning.
  virtual double time_scan(const Batch& batch) = 0;
  // For tuning: the schedules worth trying for batches of this size, besides the default one.
  [[nodiscard]] virtual std::vector<std::string> schedules(std::size_t /*query_count*/) const { return {}; }
  // For tuning: those of the scan that the last search used. Empty on a CPU.
  [[nodiscard]] virtual std::optional<KernelResources> scan_resources() const { return std::nullopt; }
};

class Resident {
 public:
  virtual ~Resident() = default;

  // The engine keeps this alive. Callable from any thread.
  virtual std::unique_ptr<Engine> make_engine(const DeviceOptions& options) = 0;
};

}  // namespace hrxdb::backend
