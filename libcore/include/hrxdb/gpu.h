// Searches whose queries and results stay on the GPU, for CUDA and HIP programs. hrxdb.h does not include it.
//
// A bare pointer here is to the GPU's memory, and a span or a reference is to the host's. A call that takes a
// stream queues its work there and returns, unless it says that it waits. What the work reads and writes must
// last until it is done, but an object here that frees memory waits for the whole GPU first. No call can be
// captured into a graph. Any call may make its GPU the current one of the thread. An object that has been
// moved from can only be assigned to or destroyed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

#include "hrxdb/corpus.h"
#include "hrxdb/error.h"
#include "hrxdb/export.h"
#include "hrxdb/gpu_types.h"
#include "hrxdb/results.h"
#include "hrxdb/row_set.h"
#include "hrxdb/searcher.h"
#include "hrxdb/types.h"

namespace hrxdb {

// One GPU. A copy is the same one, on any thread.
class HRXDB_API Gpu {
 public:
  // gpu, cuda[:N] or hip[:N].
  explicit Gpu(const std::string& name = "gpu");

  [[nodiscard]] const std::string& name() const;
  // As cudaSetDevice and hipSetDevice take it.
  [[nodiscard]] int ordinal() const;

  // Caps all that the library holds on this GPU, in the whole process. Under a budget, a loaded corpus stays
  // after its last use, until its room is needed. One that is in use is never evicted. 0 ends both.
  void set_budget(std::uint64_t bytes) const;
  [[nodiscard]] std::uint64_t used_bytes() const;

  // For the library's own layers.
  struct Impl;
  [[nodiscard]] const Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<const Impl> impl_;
};

// Rows on one GPU. Immutable; a copy shares them, on any thread, and keeps them there.
class HRXDB_API GpuCorpus {
 public:
  // Uploads the rows and waits, unless they are there already, for a Searcher or from an earlier call.
  static GpuCorpus load(const Gpu& gpu, const Corpus& corpus);
  // The same for 8-bit rows as packed bits, which only Metric::kHamming searches.
  static GpuCorpus load_bits(const Gpu& gpu, const Corpus& corpus);
  // Searches the caller's FP16 or FP32 rows where they lie. They are laid out as in a GpuSegment, and stay
  // unchanged until `owner` is released. Waits for the stream, then checks the layout and that every value is
  // finite.
  static GpuCorpus adopt(const Gpu& gpu, const GpuMatrix& vectors, GpuStream stream,
                         std::shared_ptr<const void> owner = {});
  // The rows of all parts, in order, without copying them. Each part costs a search some time of its own.
  static GpuCorpus concatenate(std::span<const GpuCorpus> parts);
  static GpuCorpus concatenate(std::initializer_list<GpuCorpus> parts) {
    return concatenate(std::span{parts});
  }

  [[nodiscard]] const Gpu& gpu() const;
  [[nodiscard]] std::uint64_t rows() const;
  [[nodiscard]] std::uint32_t dims() const;
  // Valid while any copy of the corpus lives.
  [[nodiscard]] std::span<const GpuSegment> segments() const;

  void gather(const GpuGather& job, GpuStream stream) const;

  // For the library's own layers.
  struct Impl;
  [[nodiscard]] const Impl& impl() const { return *impl_; }

 private:
  explicit GpuCorpus(Impl impl);

  std::shared_ptr<const Impl> impl_;
};

// Where results lie. Query q's hits start at q * width, best first, and are padded with kNoRow and NaN.
struct GpuHits {
  std::uint64_t queries = 0;
  std::uint64_t width = 0;  // The k that was asked for, or the number of rows if that is less.
  const std::uint64_t* rows = nullptr;
  const float* scores = nullptr;
  const std::uint64_t* counts = nullptr;  // One for each query.
  const GpuStatus* statuses = nullptr;    // Likewise.
};

// The answers to a batch of queries. Each search replaces them, so order it after their last reader. One
// that fails on the GPU leaves them empty.
class HRXDB_API GpuResults {
 public:
  // With room for so many lists of k hits. A search that needs more makes it grow, which waits for the GPU.
  explicit GpuResults(const Gpu& gpu, std::size_t query_count = 0, std::uint64_t k = 0);
  GpuResults(GpuResults&&) noexcept;
  GpuResults& operator=(GpuResults&&) noexcept;
  ~GpuResults();

  // Of the last search that was queued. The pointers change only when the results grow.
  [[nodiscard]] GpuHits hits() const;
  // Recorded after each search, for other streams to wait for.
  [[nodiscard]] GpuEvent ready() const;
  // Waits for that event.
  void download(Results& results) const;

  // For the library's own layers.
  struct Impl;
  [[nodiscard]] Impl& impl() const { return *impl_; }

 private:
  std::unique_ptr<Impl> impl_;
};

// A set of row numbers, for searches to leave out.
class HRXDB_API GpuRowSet {
 public:
  // Empty, for a corpus of so many rows.
  GpuRowSet(const Gpu& gpu, std::uint64_t corpus_rows);
  GpuRowSet(GpuRowSet&&) noexcept = default;
  GpuRowSet& operator=(GpuRowSet&&) noexcept = default;
  ~GpuRowSet() = default;

  // Every hit. The stream waits for the results first.
  void add(const GpuResults& results, GpuStream stream);
  // The rows travel with the launch, so the span need not last. One out of range is an error.
  void add(std::span<const std::uint64_t> rows, GpuStream stream);
  void remove(std::span<const std::uint64_t> rows, GpuStream stream);
  void clear(GpuStream stream);
  // For many rows at once. Waits for the stream.
  void assign(const RowSet& rows, GpuStream stream);

  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  [[nodiscard]] std::uint64_t corpus_rows() const { return corpus_rows_; }
  // Row r is bit r % 64 of word r / 64. The caller's kernels, or GpuPrimitives::mask(), may write them.
  [[nodiscard]] std::uint64_t* words() const { return static_cast<std::uint64_t*>(words_.get()); }

 private:
  Gpu gpu_;
  std::uint64_t corpus_rows_;
  std::shared_ptr<void> words_;
};

// As SearchOptions.
struct GpuSearchOptions {
  Metric metric = Metric::kCosine;
  std::uint64_t k = 10;
  const GpuRowSet* excluded = nullptr;  // The set itself is on the host. Its words are read in stream order.
  RowRange rows;
  ScoreBounds bounds;
};

// As DeviceOptions. Nothing here changes a result.
struct GpuSearcherOptions {
  Sketch sketch = Sketch::kAuto;
  std::uint64_t workspace_bytes = 0;  // The most. 0: chosen from what is free.
  std::string schedule;
  WarningHandler warn;  // For the device's warnings. The corpus's handler hears of skipped rows at load().
};

// One for each thread. Its searches run one after the other, whichever streams they are on.
class HRXDB_API GpuSearcher {
 public:
  explicit GpuSearcher(GpuCorpus corpus, const GpuSearcherOptions& options = {});
  GpuSearcher(GpuSearcher&&) noexcept;
  GpuSearcher& operator=(GpuSearcher&&) noexcept;
  ~GpuSearcher();

  // Builds the sketches and the workspace, and waits. Searches of up to the largest count and the largest k
  // of all such calls then neither allocate nor wait, until a call runs out of memory.
  void reserve(std::size_t query_count, std::uint64_t k);

  // The same hits as Searcher::search gives. Queries may have any type, and any magnitude that FP32 holds,
  // as FP64 is rounded to that. For kHamming they are bytes. A bad one gets a status, and does not disturb
  // the others.
  void search(const GpuMatrix& queries, const GpuSearchOptions& options, GpuResults& results,
              GpuStream stream);

  [[nodiscard]] const GpuCorpus& corpus() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

enum class GpuScalar : std::uint8_t { kU32, kI32, kF32, kU64, kI64, kF64 };

// A column of fewer than 2^31 values. In their order -0 is 0, and NaN comes after infinity.
struct GpuArray {
  const void* values = nullptr;
  GpuScalar type = GpuScalar::kU32;
  std::uint64_t size = 0;
  // If given, only so many of the values exist. So one primitive can go on from another's result unseen.
  const std::uint64_t* count = nullptr;
  bool is_positions = false;  // See positions().

  template <typename T>
  static GpuArray of(const T* values, std::uint64_t size, const std::uint64_t* count = nullptr) {
    static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8));
    constexpr int kKind = std::is_floating_point_v<T> ? 2 : std::is_signed_v<T> ? 1 : 0;
    return {values, static_cast<GpuScalar>(sizeof(T) == 4 ? kKind : 3 + kKind), size, count};
  }
  // 0, 1, 2, ..., which take no memory. Compacted, they list the rows of a mask.
  static GpuArray positions(std::uint64_t size, GpuScalar type = GpuScalar::kU32) {
    return {.type = type, .size = size, .is_positions = true};
  }
};

enum class GpuComparison : std::uint8_t { kEqual, kNotEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual };
enum class GpuReduction : std::uint8_t { kSum, kMin, kMax, kArgMin, kArgMax };

// A stable sort. Either output may be its input. Floats come out with no -0, and with one kind of NaN.
struct GpuSort {
  GpuArray keys;
  void* sorted_keys = nullptr;
  GpuArray payload = {};  // If given, a 32-bit value for each key. Positions give the order that sorts.
  void* sorted_payload = nullptr;
  bool descending = false;
};

// The integer keys of consecutive rows.
struct GpuKeys {
  GpuArray keys;
  const std::uint64_t* valid = nullptr;  // If given, a mask of the keys that are not null.
  std::uint64_t first_row = 0;
};

// From keys to their earliest rows.
struct HRXDB_API GpuHashTable {
  // One at which an overflow is all but impossible.
  static std::uint64_t capacity_for(std::uint64_t key_count);
  static std::size_t bytes_for(std::uint64_t capacity);

  void* memory = nullptr;  // At a multiple of 16 bytes.
  std::uint64_t capacity = 0;
};

// Each key that a table was given counts under one of the first four.
struct GpuHashReport {
  std::uint64_t unique = 0;
  std::uint64_t duplicate = 0;
  std::uint64_t overflow = 0;  // If there are any, the table must be built again, larger.
  std::uint64_t invalid = 0;
  std::uint64_t total_probes = 0;
  std::uint64_t longest_probe = 0;
};

// What hrxdb-column does, on the caller's buffers. An output has room for as many values as the input's size,
// unless it says otherwise. One for each thread; its work runs in order, whichever streams it is on.
class HRXDB_API GpuPrimitives {
 public:
  explicit GpuPrimitives(const Gpu& gpu);
  GpuPrimitives(GpuPrimitives&&) noexcept;
  GpuPrimitives& operator=(GpuPrimitives&&) noexcept;
  ~GpuPrimitives();

  // Each makes room for work of up to this size, which then neither allocates nor waits.
  void reserve(std::uint64_t values);
  void reserve_top_k(std::size_t rows, std::uint64_t k);

  // The highest k of each row of FP32 scores, with their columns as the hits' rows. Of equal scores the lower
  // column comes first. NaN and minus infinity are absent.
  void top_k(const GpuMatrix& scores, std::uint64_t k, GpuResults& results, GpuStream stream);

  // Sets bit i % 64 of word i / 64 to whether `values[i] comparison number` holds, and any bits after to 0.
  void mask(const GpuArray& values, GpuComparison comparison, long double number, std::uint64_t* mask,
            GpuStream stream);
  // Copies the values that are in the mask, in order, and writes their number.
  void compact(const GpuArray& values, const std::uint64_t* mask, void* kept, std::uint64_t* count,
               GpuStream stream);
  // gathered[i] = values[places[i]], for 32-bit places. One that is out of range gives 0.
  void gather(const GpuArray& values, const GpuArray& places, void* gathered, GpuStream stream);
  // Running sums of integers, which keep their type and wrap around. They may replace the values.
  void inclusive_scan(const GpuArray& values, void* sums, GpuStream stream);
  void exclusive_scan(const GpuArray& values, void* sums, GpuStream stream);
  void sort(const GpuSort& job, GpuStream stream);
  // Writes the value and the length of each run of equal values, and the number of runs.
  void run_length(const GpuArray& values, void* run_values, std::uint32_t* lengths, std::uint64_t* count,
                  GpuStream stream);
  // Counts the integers that are 0, 1, ..., bins - 1.
  void histogram(const GpuArray& values, std::uint32_t bins, std::uint64_t* counts, GpuStream stream);
  // Counts the values from each ascending edge to just under the next. The edges have the values' type.
  void histogram(const GpuArray& values, const GpuArray& edges, std::uint64_t* counts, GpuStream stream);
  // A result has 64 bits: a sum of integers, which wraps around; the least or greatest value, as a uint64_t,
  // an int64_t or a double; or that value's first position, which is kNoRow if there are no values.
  void reduce(GpuReduction reduction, const GpuArray& values, void* result, GpuStream stream);
  // One result for each run. `run_ends` is the inclusive scan of their lengths.
  void reduce(GpuReduction reduction, const GpuArray& values, const GpuArray& run_ends, void* results,
              GpuStream stream);
  // The Walsh-Hadamard transform of each row, times `scale`. The rows are FP32 with no gaps, their length is
  // a power of two, and the output may replace them.
  void walsh_hadamard(const GpuMatrix& values, float scale, float* transformed, GpuStream stream);

  void build_table(std::span<const GpuKeys> batches, const GpuHashTable& table, GpuHashReport* report,
                   GpuStream stream);
  // Writes each key's earliest row, or kNoRow, and the number that were found.
  void probe(const GpuHashTable& table, const GpuKeys& batch, std::uint64_t* rows, std::uint64_t* matches,
             GpuStream stream);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hrxdb
