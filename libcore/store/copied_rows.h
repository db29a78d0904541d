// Copies some rows of a corpus into a corpus of their own, for a job that needs them alone or in another
// order.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "base/row_block.h"
#include "hrxdb/corpus.h"
#include "hrxdb/device_options.h"

namespace hrxdb {

enum class CopyIds : bool { kNo, kYes };

// The copy has the rows in this order, and no columns. Each row may be named once. A bad one is an error, as
// it would be in a search, unless the corpus skips those. Of `device`, the threads and the memory budget
// apply.
Corpus copy_of_rows(const Corpus& corpus, std::span<const std::uint64_t> rows, const DeviceOptions& device,
                    CopyIds ids = CopyIds::kNo);

// A corpus of values that are known to be good, which can be joined with `like`. They may lie in a mapped
// file.
Corpus corpus_of_copy(const RowBlock& values, std::shared_ptr<const void> owner, const Corpus& like);

}  // namespace hrxdb
