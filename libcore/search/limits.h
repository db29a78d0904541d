// What bounds the memory of a search. None of it changes a result, and tests make it all tiny.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace hrxdb {

struct Limits {
  // The most hits on a page, and in the lists of one engine batch. At least `depth`.
  std::size_t hits = 2 << 20;
  // The longest list to ask of an engine. A longer one is merged from lists of ranges of this many rows.
  std::uint64_t depth = 1 << 20;
  // Once a query's rules turn down this many hits, a bitmap for it alone costs less than a deeper search.
  std::uint64_t dropped = 4096;
  // The same for an allow-list of more rows than this.
  std::size_t listed = 1 << 18;

  // A GPU's workspace takes some hundreds of bytes for each place in a list. 0 is no budget.
  static Limits within(std::uint64_t memory_bytes) {
    Limits limits;
    if (memory_bytes != 0) limits.depth = std::clamp<std::uint64_t>(memory_bytes / 1024, 1024, limits.depth);
    return limits;
  }
};

}  // namespace hrxdb
