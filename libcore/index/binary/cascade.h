// A search through a binary index. Each step reads more of fewer rows:
//
//   the bitmap of eligible rows ─▶ tiers of sign codes ─▶ the 8-bit sketch ─▶ the exact score
//
// Only the tiers can lose a hit. They keep the Effort::rerank rows of least tiered distance
// (kernels/contract/bits.h), which are the same on every device. Only they are ever on a GPU.
#pragma once

#include <cstdint>
#include <memory>

#include "index/index_engine.h"

namespace hrxdb::index::binary {

std::uint64_t default_rerank(std::uint64_t rows, std::uint64_t k);

std::unique_ptr<IndexEngine> make_cascade(const File& file, const Corpus& corpus,
                                          const DeviceOptions& options);

}  // namespace hrxdb::index::binary
