// A CellWorker that runs on another MPI rank.
#pragma once

#include <memory>

#include "search/cell_worker.h"
#include "search/ranks/remote.h"

namespace hrxdb::ranks {

// Waits until the other rank has made its worker.
std::unique_ptr<CellWorker> remote_cell_worker(const Link& link);

// Answers the requests of a remote_cell_worker(), until that is destroyed.
void serve_cell_worker(const Link& link, CellWorker& worker);

}  // namespace hrxdb::ranks
