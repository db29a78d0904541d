// Large blocks of memory.
#pragma once

#include <cstddef>
#include <memory>

namespace hrxdb {

// Zeros, in huge pages where the system has them. Null if it refuses.
std::shared_ptr<std::byte> allocate_pages(std::size_t bytes);

}  // namespace hrxdb
