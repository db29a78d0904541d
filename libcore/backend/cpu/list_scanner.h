#pragma once

#include <memory>

#include "backend/list_scanner.h"

namespace hrxdb::backend::cpu {

// Null for a flat index, which leaves nothing to do before the exact scores.
std::unique_ptr<ListScanner> make_list_scanner(const InvertedLists& lists, std::uint32_t dims,
                                               const DeviceOptions& options);

}  // namespace hrxdb::backend::cpu
