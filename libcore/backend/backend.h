// The interface that each kind of device implements. The CPU back end is linked into the library, and each
// GPU back end is a module that is loaded on demand.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "base/thread_pool.h"
#include "hrxdb/devices.h"

namespace hrxdb::backend {

class StreamApi;
class ListScanner;
class Primitives;
class Assigner;
class Selector;
class Joiner;
struct JoinRule;
struct InvertedLists;
struct IndexedRows;

// The memory that a device needs to hold a corpus.
struct Footprint {
  std::uint64_t row_bytes = 0;  // For one row and its norm. 0 if the device reads the rows in place.
  std::uint64_t least_workspace_bytes = 0;
  std::uint64_t most_rows = kAllRows;
  PerEncoding<std::uint64_t> sketch_row_bytes;  // For load_sketch(). 0 if the device cannot use that sketch.
};

// Finds candidate rows on a GPU that holds only a sketch (a quantised copy) of the corpus. The host then
// scores the candidates exactly.
class Nominator {
 public:
  virtual ~Nominator() = default;

  // Lists, for each query, the batch.k rows with the highest upper bounds on their merit (defined in
  // kernels/contract/bound.h), with the bounds as scores. Some may lie just outside batch.rows. ceilings[q]
  // gets an upper bound on the merit of every unlisted row that could be a hit of query q.
  virtual void nominate(const Batch& batch, HitLists lists, std::span<float> ceilings) = 0;
  // The ceiling of a query whose list has all the rows with the k highest bounds.
  static float ceiling_of(HitLists lists, std::size_t query, std::uint64_t k) {
    return lists.counts[query] == k ? lists.hits[(query + 1) * k - 1].score : -kernels::kInfinity;
  }

  // False if it looks at only some of the rows, so that a search of them all would have other hits.
  [[nodiscard]] virtual bool sees_all_rows() const { return true; }
  [[nodiscard]] virtual RowStats row_stats() const = 0;
  virtual void report(SearchStats& stats) const = 0;
};

// Describes one of a GPU's scan kernels.
struct ScanDetails {
  std::string name;                 // Its name in a schedule.
  std::vector<Encoding> encodings;  // The encodings that it can read.
  bool assigns = false;             // Whether it also serves k-means.
};

// What a bug report needs to know of a GPU, besides its DeviceInfo.
struct GpuDetails {
  std::string architecture;        // Such as "sm_90" or "gfx1151".
  std::string runtime;             // The versions of the vendor's software.
  std::vector<ScanDetails> scans;  // The scans that this build can run on it.
  bool is_integrated = false;      // Whether its memory is the host's.
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Counts the devices without initialising any.
  [[nodiscard]] virtual int device_count() = 0;
  // Initialises and describes one device. If it does not exist, DeviceInfo::problem says so.
  [[nodiscard]] virtual DeviceInfo device(int ordinal) = 0;
  // The model name of a usable device. Tuning results apply to one model.
  [[nodiscard]] virtual std::string chip(int ordinal) = 0;
  [[nodiscard]] virtual std::uint64_t free_bytes(int ordinal) = 0;
  [[nodiscard]] virtual Footprint footprint(const Source& source, const DeviceOptions& options) = 0;
  // Puts the rows on a device; an upload continues in the background. Throws OutOfMemory if they do not fit.
  // The memory budget later given to make_engine() does not count the rows.
  virtual std::shared_ptr<Resident> load(Source source, int ordinal, const DeviceOptions& options) = 0;
  // Like load(), for a copy of the wanted rows, which are in ascending order.
  virtual std::shared_ptr<Resident> load_copy(const Source& source, std::span<const std::uint64_t> wanted,
                                              int ordinal, const DeviceOptions& options) {
    return load(source.copy(wanted, Parallel{options.threads}, options.memory_bytes != 0), ordinal, options);
  }
  // Loads only a 4-bit or 8-bit sketch of the rows. The sketch counts against the memory budget in `options`,
  // and must fit in it.
  virtual std::unique_ptr<Nominator> load_sketch(const Source& /*source*/, Encoding /*sketch*/,
                                                 int /*ordinal*/, const DeviceOptions& /*options*/) {
    return nullptr;
  }
  // While the result lives, memory that is freed on the device is kept for the next request of its size.
  virtual std::shared_ptr<void> recycle_memory(int /*ordinal*/) { return nullptr; }
  // These factories need a usable device. Only GPUs have a StreamApi.
  virtual std::shared_ptr<StreamApi> make_stream_api(int /*ordinal*/) { return nullptr; }
  virtual std::unique_ptr<Selector> make_selector(int ordinal, const DeviceOptions& options) = 0;
  virtual std::unique_ptr<Primitives> make_primitives(int ordinal, const DeviceOptions& options) = 0;
  // `loaded` is what load() returned for these rows, or null.
  virtual std::unique_ptr<Assigner> make_assigner(Source source, std::shared_ptr<Resident> loaded,
                                                  Metric metric, int ordinal,
                                                  const DeviceOptions& options) = 0;
  // The budget in `options` is for what it needs besides the rows.
  virtual std::unique_ptr<Joiner> make_joiner(const JoinRule& rule, std::shared_ptr<Resident> members,
                                              int ordinal, const DeviceOptions& options) = 0;
  // The arrays of `lists` must outlive the scanner.
  virtual std::unique_ptr<ListScanner> make_list_scanner(const InvertedLists& lists,
                                                         const IndexedRows& corpus, int ordinal,
                                                         const DeviceOptions& options) = 0;
  // The GPU must be usable.
  [[nodiscard]] virtual GpuDetails gpu_details(int /*ordinal*/) { return {}; }
};

Backend& cpu_backend();
// The instruction set that the CPU back end uses under this schedule, such as "avx2".
std::string_view cpu_instruction_set(const std::string& schedule);

// A GPU module exports one function of this type and name. The back end lives as long as the process.
using ModuleEntry = Backend*(ThreadPool& pool);
inline constexpr const char* kModuleEntryName = "hrxdb_backend_v2";

}  // namespace hrxdb::backend
