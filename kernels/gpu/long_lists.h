// Sorts a few long lists of hits with the whole chip, where sort_results() would give each a single block.
#pragma once

#include <cstddef>

#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

// 0 for a search that sort_results() serves better.
std::size_t long_list_scratch_bytes(const Search& search);

// What sort_results() does, by radix sort.
void sort_long_results(Queue queue, const Search& search, void* scratch);

}  // namespace hrxdb::gpu
