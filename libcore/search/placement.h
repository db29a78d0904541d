// Chooses the devices that DeviceOptions::device names or implies, and builds an engine on them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "backend/primitives.h"
#include "backend/selector.h"
#include "base/errors.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"
#include "search/cell_worker.h"
#include "search/device.h"

namespace hrxdb {

struct Placement {
  std::string device;                       // The devices chosen, in the syntax of DeviceOptions::device.
  std::unique_ptr<backend::Engine> engine;  // Null for a corpus with no rows.
};

// Makes an engine for the corpus. An unknown device name is a usage error, and a named device that cannot be
// used is a device error.
Placement place(const Corpus& corpus, const DeviceOptions& options);
// Like the above, but the engine loads and searches only these rows. It decodes a table's rows only when a
// search needs them, so its RowStats count only those.
Placement place(const Corpus& corpus, RowRange rows, const DeviceOptions& options);

// Like place(), for any Source, such as the codes of an index. `names` must not be "auto".
Placement place_on(const std::string& names, const backend::Source& source, RowRange rows,
                   const DeviceOptions& options);

// Like place(), for a copy of the rows that are not `left_out`, as engines::of_subset() has it. Returns
// nothing unless they are few enough for a copy to pay and to fit.
std::optional<Placement> place_subset(const Corpus& corpus, const RowSet& left_out, DeviceOptions options);

// Returns use(names) for the devices that the options name. `auto` tries "gpu" if `is_gpu_quicker`, and falls
// back to "cpu" on any error of the device. A device that the user has named never falls back.
template <typename Use>
auto with_cpu_fallback(const DeviceOptions& options, bool is_gpu_quicker, const Use& use) {
  if (options.device != "auto") return use(options.device);
  try {
    if (is_gpu_quicker) return use("gpu");
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kData || error.kind() == ErrorKind::kCancelled) throw;
  }
  return use("cpu");
}

// For work that takes only one device. It warns if several are named.
Device first_device(const std::string& names, const DeviceOptions& options);

// For work that takes one device and loads what it needs itself: the one that place() would choose, or the
// first of several, with a warning.
Device choose_device(const Corpus& corpus, const DeviceOptions& options);

// A worker on each device that place() would choose.
std::vector<std::unique_ptr<CellWorker>> place_cell_workers(const Corpus& corpus,
                                                            const backend::JoinRule& rule,
                                                            const DeviceOptions& options);

// Decodes any tables first. Throws if the rows are documents.
backend::Source source_of(const Corpus& corpus);
// Decodes nothing. Rows must be checked before they are read, which engines do only in score_rows() and
// gather().
backend::Source lazy_source_of(const Corpus& corpus);

struct SelectorPlacement {
  std::string device;
  std::unique_ptr<backend::Selector> selector;
};

struct PrimitivesPlacement {
  std::string device;
  std::unique_ptr<backend::Primitives> primitives;
};

// As place(), but `auto` is the CPU: uploading plain numbers takes longer than working on them.
SelectorPlacement place_selector(const DeviceOptions& options);
PrimitivesPlacement place_primitives(const DeviceOptions& options);

// The copy of all the rows that an engine has on the first of the devices that place() chose. Null if there
// is none. While it is kept, the next engine there shares it.
std::shared_ptr<backend::Resident> loaded_rows(const Corpus& corpus, const std::string& device);

// The model name (Backend::chip) of a device that place() chose.
std::string chip_of(const std::string& device);

// Whether a GPU is likely to finish before the CPU, counting its start-up and the upload. Device `auto`
// decides by this.
bool repays_gpu(const Corpus& corpus, const DeviceOptions& options, RowRange rows = {});

}  // namespace hrxdb
