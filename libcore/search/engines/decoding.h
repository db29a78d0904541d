// The engine for a corpus of Parquet or Arrow files, whose rows must be decoded before they can be searched.
#pragma once

#include <functional>

#include "hrxdb/corpus.h"
#include "search/engines/engines.h"

namespace hrxdb::engines {

// Makes an engine for rows that can be read in place.
using MakeEngine = std::function<EnginePtr(const backend::Source& source, const DeviceOptions& options)>;

// Like make() for some rows of the corpus, which the engine numbers from 0. If they are not all decoded, it
// decodes only the row groups that a search needs. `is_cpu` tells whether make() uses nothing but the CPU.
EnginePtr decoding(const Corpus& corpus, RowRange rows, bool is_cpu, MakeEngine make,
                   const DeviceOptions& options);

}  // namespace hrxdb::engines
