// Rows of 8-bit values can be searched as numbers or, under the Hamming metric, as packed bits. A device
// stores the two encodings differently, so each is loaded when a search first needs it.
#pragma once

#include <functional>
#include <memory>

#include "backend/engine.h"

namespace hrxdb::backend {

using RowLoader = std::function<std::shared_ptr<Resident>(Source, Encoding, const DeviceOptions&)>;

// Returns a Resident whose engines accept every metric that the rows allow. The encoding for
// DeviceOptions::expected_metric starts loading at once.
std::shared_ptr<Resident> load_for_any_metric(Source source, const DeviceOptions& options, RowLoader load);

// Returns the Resident for one encoding, loading it if necessary. It lives as long as `any_metric`, which
// comes from load_for_any_metric().
Resident& resident_for(Resident& any_metric, Encoding encoding, const DeviceOptions& options);

}  // namespace hrxdb::backend
