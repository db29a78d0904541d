// Lets one process at a time replace a file.
#pragma once

#include <string>

#include "base/descriptor.h"

namespace hrxdb {

// Waits until no other process holds the file at `path`, and holds it for as long as the descriptor is open.
// If the other has replaced it meanwhile, the new file is held instead. Holds nothing if there is no such
// regular file.
Descriptor lock_file(const std::string& path);

}  // namespace hrxdb
