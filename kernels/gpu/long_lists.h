// Sorts a few long lists of hits with the whole chip, where sort_results() would give each a single block.
#pragma once

#include <cstddef>

#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

// Returns 0 if sort_results() would be quicker for this search.
std::size_t long_list_scratch_bytes(const Search& search);

// What sort_results() does, by radix sort.
void sort_long_results(Queue queue, const Search& search, void* scratch);

}  // namespace hrxdb::gpu
