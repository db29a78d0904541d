// The interface through which the search layer searches rows on a device.
//
//   Backend ──load──▶ Resident (the rows on one device, shared) ──make_engine──▶ Engine (one for each thread)
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/document_block.h"
#include "base/row_block.h"
#include "hrxdb/device_options.h"
#include "hrxdb/error.h"
#include "hrxdb/row_set.h"
#include "hrxdb/types.h"
#include "kernels/contract/encoding.h"
#include "kernels/contract/key.h"
#include "kernels/contract/vote.h"
#include "kernels/cpu/codes.h"

namespace hrxdb {
class Journal;
class Parallel;
}  // namespace hrxdb

namespace hrxdb::backend {

using kernels::Encoding;
using kernels::PerEncoding;

// A corpus as a back end sees it. Rows are numbered across the segments, whose types may differ.
struct Source {
  std::vector<RowBlock> segments;
  std::uint64_t rows = 0;  // At least 1.
  std::uint32_t dims = 0;
  std::shared_ptr<const void> owner;                // Keeps the segments' memory alive.
  std::vector<kernels::cpu::SketchViews> sketches;  // For each segment, the sketches stored in its file.
  // Used only for the codes of a binary index. The single segment is then the first tier of the codes, and
  // the Hamming score is the tiered distance of contract/bits.h.
  std::vector<RowBlock> later_tiers;
  std::uint64_t first_row = 0;  // For a slice, where it starts in the whole corpus.
  // If the rows are documents: those of each segment, which is then only their shape. Such a source cannot be
  // copied or gathered, and its engines take only Metric::kMaxSim.
  std::vector<DocumentBlock> documents;

  // The memory that holds each segment's values, whether its rows are plain or documents.
  [[nodiscard]] std::vector<RowBlock> stored_values() const;
  // How many vectors those hold, with any padding between documents.
  [[nodiscard]] std::uint64_t stored_vectors() const;
  // How many vectors the documents have, without padding.
  [[nodiscard]] std::uint64_t document_vectors() const;
  // Some of the rows, numbered from 0.
  [[nodiscard]] Source slice(RowRange range) const;
  // The bytes of one row, in the widest type among the segments.
  [[nodiscard]] std::size_t row_bytes() const;
  // Copies the wanted rows, which must be in ascending order, to new memory. Each row keeps its type. With
  // `is_sparse`, files are read with MappedFile::copy(), which brings none of their pages into memory.
  [[nodiscard]] Source copy(std::span<const std::uint64_t> wanted, const Parallel& parallel,
                            bool is_sparse = false) const;
  // Copies the wanted rows to `values` as FP32.
  void gather(std::span<const std::uint64_t> wanted, std::span<float> values) const;
};

// The queries of one call to an engine. They have been checked: they are finite, not zero under the cosine
// metrics, and whole bytes under Hamming.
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
  Journal* journal = nullptr;           // If set, a streaming search saves its progress here.
  // If set, query q is not one vector but those from starts[q] to starts[q + 1] - 1 of `queries`.
  const std::size_t* starts = nullptr;
  // In place of `queries`, for an engine that takes_rows(): the queries are these rows of its corpus.
  const std::uint64_t* query_rows = nullptr;
  // Whether few rows are expected within each query's bounds. An engine then need not look for higher floors.
  bool has_tight_bounds = false;

  [[nodiscard]] std::size_t first_vector(std::size_t query) const {
    return starts != nullptr ? starts[query] : query;
  }
  // The values of `length` consecutive queries.
  [[nodiscard]] std::span<const float> values(std::size_t first, std::size_t length, std::size_t dims) const {
    return {queries + first_vector(first) * dims, queries + first_vector(first + length) * dims};
  }
  [[nodiscard]] Batch part(std::size_t first, std::size_t length, std::uint32_t dims) const {
    Batch some = *this;
    if (starts != nullptr) {
      some.starts += first;
    } else if (query_rows != nullptr) {
      some.query_rows += first;
    } else {
      some.queries += first * dims;
    }
    some.count = length;
    if (bounds != nullptr) some.bounds += first;
    return some;
  }
  // Calls run(part, index of its first query) for each part of up to `step` consecutive queries.
  template <typename Run>
  void for_each_part(std::size_t step, std::uint32_t dims, const Run& run) const {
    for (std::size_t first = 0; first < count; first += step)
      run(part(first, std::min(step, count - first), dims), first);
  }
  [[nodiscard]] kernels::ScoreBand band(std::size_t query) const {
    return kernels::band_of(metric, bounds != nullptr ? bounds[query] : ScoreBounds{});
  }
};

// Query q's hits go to hits[q * k] onwards, best first, and their number to counts[q].
// A score too large for FP32 is ranked and returned as an infinity.
struct HitLists {
  std::span<Hit> hits;
  std::span<std::uint64_t> counts;

  // The lists of the queries from `first` on.
  [[nodiscard]] HitLists from(std::size_t first, std::uint64_t k) const {
    return {hits.subspan(first * k), counts.subspan(first)};
  }
};

// Rows to score: query q's are rows[starts[q]] to rows[starts[q + 1] - 1], in any order.
struct RowLists {
  std::span<const std::size_t> starts;
  std::span<const std::uint64_t> rows;
};

// The settings of Engine::vote(). Each query belongs to a family, and gives that family's vote to every row
// that is a hit.
struct VoteRule {
  std::span<const std::uint8_t> families;  // For each query, its family. Less than kMaxFamilies.
  unsigned min_votes = 1;                  // How many families a row needs; at least 1.
};

// Counts of the bad and all-zero rows in the whole corpus, including excluded rows. They are a by-product of
// the first search, so that opening a corpus never has to read it.
struct RowStats {
  std::uint64_t bad_rows = 0;  // With NaN or infinity.
  std::uint64_t first_bad_row = 0;
  std::uint64_t zero_rows = 0;

  // Adds the counts for a part of the corpus that starts at `first_row`.
  void add(const RowStats& part, std::uint64_t first_row = 0) {
    if (part.bad_rows > 0 && (bad_rows == 0 || first_row + part.first_bad_row < first_bad_row)) {
      first_bad_row = first_row + part.first_bad_row;
    }
    bad_rows += part.bad_rows;
    zero_rows += part.zero_rows;
  }
};

// The resources that a GPU kernel uses for each thread or block.
struct KernelResources {
  unsigned registers = 0;
  std::size_t shared_bytes = 0;
  std::size_t spill_bytes = 0;
};

// What hrxdb-bench and hrxdb-sweep ask of an engine. No search uses it.
struct Benchmarks {
  // Returns the seconds that it takes just to read every row, with no scoring.
  std::function<double()> time_read_control;
  // Returns the seconds that a search of the batch spends scanning.
  std::function<double(const Batch&)> time_scan;
  // Lists the schedules, besides the default one, that are worth trying for a batch of so many queries.
  std::function<std::vector<std::string>(std::size_t)> schedules = [](std::size_t) {
    return std::vector<std::string>{};
  };
  // Describes the GPU kernel that the last search scanned with, if there was one.
  std::function<std::optional<KernelResources>()> scan_resources = [] { return std::nullopt; };
};

// An allocation failed. The search layer answers this by trying again with fewer rows on the device.
class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const std::string& message,
                       const char* cure = "change `memory`, free the GPU, or use `device` cpu")
      : Error{ErrorKind::kDevice, message, cure} {}
};

// Throws unless `needed` bytes fit the budget of a GPU. That is a usage error if the user gave the budget.
void expect_room(std::string_view device, std::string_view what, std::uint64_t needed, std::uint64_t budget,
                 bool is_budget_given);

inline constexpr std::size_t kBatchBytes = 32 << 20;

// Searches the rows of a Resident. An engine owns a workspace, so only one thread may use it at a time.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual void reserve(std::size_t query_count, std::uint64_t k) = 0;
  // Corrects DeviceOptions::expected_queries, to the number that are still to come.
  virtual void expect_queries(std::uint64_t /*count*/) {}
  virtual void search(const Batch& batch, HitLists lists) = 0;
  // Writes count x rows exact scores, with NaN for rows that are not eligible. Ignores k and the bounds.
  virtual void score_all(const Batch& batch, std::span<float> scores) = 0;
  // Writes each listed row's exact score, or NaN if it has none. Uses only the batch's queries and metric.
  virtual void score_rows(const Batch& batch, RowLists lists, std::span<float> scores) = 0;
  // Appends the rows with enough votes, in row order. batch.k is only an estimate of each query's hits.
  // Memory use depends on the batch's range of rows, not on the number of hits. An approximate engine throws.
  virtual void vote(const Batch& batch, const VoteRule& rule, std::vector<kernels::Votes>& votes) = 0;
  // Copies rows to `values` as FP32. The row numbers must be in range.
  virtual void gather(std::span<const std::uint64_t> rows, std::span<float> values) = 0;

  // Costs a pass over the rows, unless a search has already made one.
  [[nodiscard]] virtual RowStats row_stats() = 0;
  // The batch size past which throughput no longer improves.
  [[nodiscard]] virtual std::size_t preferred_batch() const = 0;
  // How much host memory the queries of one batch may take. Their hits may take as much again.
  [[nodiscard]] virtual std::size_t batch_bytes() const { return kBatchBytes; }
  // Whether every search loads the rows again. If so, a second pass costs more than any increase in k.
  [[nodiscard]] virtual bool is_streamed() const { return false; }
  // Whether a batch of search() may have Batch::query_rows, which spares the host from reading and sending
  // them.
  [[nodiscard]] virtual bool takes_rows() const { return false; }
  // Fills in the kernel, the rows rescored, and the engine's own phases and bytes.
  virtual void report(SearchStats& stats) const = 0;

  // The result is valid until the next search. An index leaves the two timers empty.
  virtual Benchmarks benchmarks() = 0;
};

// The rows of a corpus, loaded on one device and shared by the engines made from it.
class Resident {
 public:
  virtual ~Resident() = default;

  // The engine keeps this alive. Callable from any thread.
  virtual std::unique_ptr<Engine> make_engine(const DeviceOptions& options) = 0;
  // A copy of some rows in any order, made on the device. Null if the device cannot make one.
  virtual std::shared_ptr<Resident> copy_of(std::span<const std::uint64_t> /*rows*/) { return nullptr; }
};

}  // namespace hrxdb::backend
