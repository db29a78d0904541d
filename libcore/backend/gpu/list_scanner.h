#pragma once

#include <memory>

#include "backend/list_scanner.h"

namespace hrxdb::gpu {

// Uploads the lists, and the corpus too if the budget holds both.
std::unique_ptr<backend::ListScanner> make_list_scanner(const backend::InvertedLists& lists,
                                                        backend::Source corpus, int ordinal,
                                                        const DeviceOptions& options);

}  // namespace hrxdb::gpu
