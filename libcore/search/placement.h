// Turns DeviceOptions::device into an engine on those devices.
#pragma once

#include <memory>
#include <string>

#include "backend/engine.h"
#include "backend/primitives.h"
#include "backend/selector.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"
#include "search/device.h"

namespace hrxdb {

struct Placement {
  std::string device;                       // As DeviceOptions::device takes it.
  std::unique_ptr<backend::Engine> engine;  // Null for a corpus with no rows.
};

// A name that means nothing is a usage error, and a named device that cannot be used is a device error.
Placement place(const Corpus& corpus, const DeviceOptions& options);
// The engine loads only these rows, and finds no others.
Placement place(const Corpus& corpus, RowRange rows, const DeviceOptions& options);

// For work that takes one device and loads what it needs itself: the one that place() would choose, or the
// first of several, with a warning.
Device choose_device(const Corpus& corpus, const DeviceOptions& options);

backend::Source source_of(const Corpus& corpus);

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

// Backend::chip() of a device that place() chose.
std::string chip_of(const std::string& device);

// What `auto` goes by: whether a GPU is likely to finish first, counting its start and the upload.
bool repays_gpu(const Corpus& corpus, const DeviceOptions& options, RowRange rows = {});

}  // namespace hrxdb
