// Lets one process at a time replace a file.
#pragma once

#include <string>

#include "base/descriptor.h"

namespace hrxdb {

// Waits for an exclusive lock on the file at `path`, which lasts until the descriptor is closed. If another
// process replaces the file meanwhile, the new one is locked. The descriptor is empty if there is no such
// regular file, or if the file system has no locks.
Descriptor lock_file(const std::string& path);

}  // namespace hrxdb
