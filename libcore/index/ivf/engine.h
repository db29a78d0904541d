// A search through an IVF index:
//
//   choose lists ─▶ estimate their eligible rows ─▶ score the highest exactly ─▶ widen, if the list is short
//
// A flat index has no estimates, and scores every row of the lists.
#pragma once

#include <cstdint>
#include <memory>

#include "index/index_engine.h"

namespace hrxdb::index::ivf {

std::uint32_t default_probes(std::uint32_t lists);

std::unique_ptr<IndexEngine> make_engine(const File& file, const Corpus& corpus,
                                         const DeviceOptions& options);

}  // namespace hrxdb::index::ivf
