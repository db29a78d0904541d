// Splits a table of vectors among threads.
#pragma once

#include <cstdint>

#include "base/thread_pool.h"

namespace hrxdb::bench {

// Runs work(slice, thread) over the vectors [0, count).
template <class Work>
void for_each_slice(Parallel& parallel, std::uint64_t count, std::uint32_t dims, const Work& work) {
  // A slice spans a few huge pages, so that two threads seldom wait for the same page fault.
  parallel.for_each_slice(count, (std::size_t{1} << 22) / dims, work);
}

}  // namespace hrxdb::bench
