// What a kind of device offers. The CPU's implementation is linked in; each GPU's is a module.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "backend/nominator.h"
#include "base/thread_pool.h"
#include "hrxdb/devices.h"

namespace hrxdb::backend {

class Direct;
class ListScanner;
class Primitives;
class Assigner;
class Selector;
struct InvertedLists;

// What a device needs to hold a corpus.
struct Footprint {
  std::uint64_t row_bytes = 0;  // With its norm. 0 if the rows need no room there.
  std::uint64_t least_workspace_bytes = 0;
  std::uint64_t most_rows = kAllRows;
  // For load_sketch(), at 4 and at 8 bits. 0 if the device has no such sketch.
  std::array<std::uint64_t, 2> sketch_row_bytes{};
};

// What a bug report needs to know of a GPU, besides its DeviceInfo.
struct GpuDetails {
  std::string architecture;        // Such as "sm_90" or "gfx1151".
  std::string runtime;             // The versions of the vendor's software.
  std::vector<std::string> scans;  // Those that this build has for it, as a schedule names them.
  bool is_integrated = false;      // Whether its memory is the host's.
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Starts no device.
  [[nodiscard]] virtual int device_count() = 0;
  // Starts only that device. If there is none such, its problem says so.
  [[nodiscard]] virtual DeviceInfo device(int ordinal) = 0;
  // The model of one usable device, which is what a tuning holds for.
  [[nodiscard]] virtual std::string chip(int ordinal) = 0;
  [[nodiscard]] virtual std::uint64_t free_bytes(int ordinal) = 0;
  [[nodiscard]] virtual Footprint footprint(const Source& source, const DeviceOptions& options) = 0;
  // Throws OutOfMemory if the device is too small. An upload goes on in the background.
  // The budget that an engine is then made with does not cover the rows.
  virtual std::shared_ptr<Resident> load(Source source, int ordinal, const DeviceOptions& options) = 0;
  // Loads only a sketch of 4 or 8 bits. The options' budget covers it, and must hold it.
  virtual std::unique_ptr<Nominator> load_sketch(const Source& /*source*/, unsigned /*bits*/, int /*ordinal*/,
                                                 const DeviceOptions& /*options*/) {
    return nullptr;
  }
  // While the result lives, memory that is freed on the device is kept for the next request of its size.
  virtual std::shared_ptr<void> recycle_memory(int /*ordinal*/) { return nullptr; }
  // On a usable device. Only a GPU has the first.
  virtual std::shared_ptr<Direct> make_direct(int /*ordinal*/) { return nullptr; }
  virtual std::unique_ptr<Selector> make_selector(int ordinal, const DeviceOptions& options) = 0;
  virtual std::unique_ptr<Primitives> make_primitives(int ordinal, const DeviceOptions& options) = 0;
  virtual std::unique_ptr<Assigner> make_assigner(Source source, Metric metric, int ordinal,
                                                  const DeviceOptions& options) = 0;
  // The lists outlive it. Null if the device has nothing to do before the exact scores.
  virtual std::unique_ptr<ListScanner> make_list_scanner(const InvertedLists& lists, const Source& corpus,
                                                         int ordinal, const DeviceOptions& options) = 0;
  // Of a usable GPU.
  [[nodiscard]] virtual GpuDetails gpu_details(int /*ordinal*/) { return {}; }
};

// A GPU module exports one function of this type and name. The back end lives as long as the process.
using ModuleEntry = Backend*(ThreadPool& pool);
inline constexpr const char* kModuleEntryName = "hrxdb_backend_v2";

}  // namespace hrxdb::backend
