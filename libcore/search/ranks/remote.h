// An engine on another rank: the stand-in for it here, and the loop that answers there.
#pragma once

#include <memory>

#include "backend/engine.h"
#include "search/ranks/link.h"

namespace hrxdb::ranks {

// `source` is the rows that the other rank has loaded. Scattered ones are read here instead.
std::unique_ptr<backend::Engine> remote_engine(const Link& link, const backend::Source& source,
                                               unsigned threads);

// Returns at Call::kEnd.
void serve_engine(const Link& link, backend::Engine& engine, const backend::Source& source);

}  // namespace hrxdb::ranks
