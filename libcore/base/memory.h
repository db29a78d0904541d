// Allocates large blocks of memory straight from the kernel.
#pragma once

#include <cstddef>
#include <memory>

namespace hrxdb {

// Returns zeroed memory, in huge pages if the system has them, or null if there is not enough.
std::shared_ptr<std::byte> allocate_pages(std::size_t bytes);

}  // namespace hrxdb
